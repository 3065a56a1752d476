"""Which program a part runs, and what kind of program that is."""

import posixpath
import re
from collections.abc import Collection, Sequence

from msgspec import Struct

SEARCHES = {"grep", "rg", "egrep", "fgrep", "ag"}
READERS = {"cat", "head", "tail", "sed", "nl"}
SHELLS = {"sh", "bash", "zsh", "dash"}
INTERPRETERS = SHELLS | {"python", "node", "ruby", "perl", "tsx"}
MOVES = {"cd", "pushd", "popd"}
# With exit code 1 these only answer "no".
ASKS = SEARCHES | {"test", "diff", "cmp", "which", "pgrep", "check-ignore"}
_LOOKS = ASKS | READERS | MOVES | {
    "ls", "find", "fd", "tree", "wc", "pwd", "echo", "printf", "sort", "uniq", "cut", "tr", "awk",
    "jq", "stat", "file", "du", "df", "true", "false", ":", "sleep", "date", "ps", "lsof", "type",
    "basename", "dirname", "realpath", "readlink", "printenv", "whoami", "uname", "xxd", "od",
    "hexdump", "column", "seq", "comm", "paste", "md5sum", "sha256sum", "shasum", "strings", "set",
}  # fmt: skip
_GIT_LOOKS = {
    "status", "diff", "log", "show", "blame", "grep", "rev-parse", "rev-list", "ls-files",
    "ls-tree", "ls-remote", "cat-file", "merge-base", "describe", "shortlog", "show-ref",
    "for-each-ref", "check-ignore", "diff-tree",
}  # fmt: skip
_GIT_LISTS = {"branch", "remote", "tag", "reflog"}  # they only list, when given no name
_GIT_SETTINGS = {"-C", "-c", "--git-dir", "--work-tree"}
_FIND_ACTS = {"-delete", "-exec", "-execdir", "-ok", "-fprint", "-x", "--exec"}
# Words that only start another program, and those of their options that take a value.
_WRAPPERS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("env",): ("-u",), ("sudo",): ("-u",), ("time",): (), ("nohup",): (), ("nice",): ("-n",),
    ("timeout",): ("-s", "-k"), ("npx",): ("-p",), ("bunx",): (), ("uvx",): ("--from", "--with"),
    ("uv", "run"): ("--with", "--extra", "--group", "--python"), ("poetry", "run"): (),
    ("pnpm", "exec"): (), ("bundle", "exec"): (), ("mise", "exec"): (), ("python", "-m"): (),
}  # fmt: skip
_SETTING = re.compile(r"\w++=|[\d.]++[smh]?$")  # of a wrapper: a variable, or a time limit
_PYTHON = re.compile(r"python[\d.]*+")
_IN_PLACE = re.compile(r"-[nrEpl0]*+i|--in-place")
_NAME_WORDS = re.compile(r"[A-Z]?[a-z]++|[A-Z]++(?![a-z])")


def words_of(name: str) -> list[str]:
    """The words in a name such as `test:unit`, `run_tests.sh` or `ReadFile`."""
    return [word.lower() for word in _NAME_WORDS.findall(name)]


def operands_of(arguments: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """The arguments that are no options. `valued` options take the word after them."""
    operands: list[str] = []
    words = iter(arguments)
    for word in words:
        if word == "--":
            operands += words
        elif word in valued:
            next(words, None)
        elif word and not word.startswith("-"):
            operands.append(word)
    return operands


class Program(Struct, frozen=True):
    name: str = ""
    arguments: Sequence[str] = ()
    path: str = ""  # as it was called
    subcommand: str = ""  # of git; it is not among the arguments
    folder: str | None = None  # git's `-C`

    @property
    def operands(self) -> list[str]:
        return operands_of(self.arguments)

    def has(self, *options: str) -> bool:
        """Whether it is given one of these options. `-f` is also found in `-rf`."""
        letters = {option[1] for option in options if len(option) == len("-f")}
        for word in self.arguments:
            if word.partition("=")[0] in options:
                return True
            if word[:1] == "-" and word[1:].isalnum() and not letters.isdisjoint(word[1:]):
                return True
        return False

    def value(self, *options: str) -> str | None:
        """The word after one of these options."""
        pairs = zip(self.arguments, self.arguments[1:], strict=False)
        return next((value for option, value in pairs if option in options), None)

    @property
    def edits_in_place(self) -> bool:
        return self.name in ("sed", "perl") and any(map(_IN_PLACE.match, self.arguments))

    @property
    def started(self) -> Program | None:
        """The program that `xargs` or `find -exec` starts."""
        words = list(self.arguments)
        if self.name == "find" and "-exec" in words and "-delete" not in words:
            return program_of(words[words.index("-exec") + 1 :])
        if self.name == "xargs":
            names = operands_of(words, ("-n", "-I", "-P", "-L", "-d"))
            return program_of(words[words.index(names[0]) :] if names else ["echo"])
        return None

    @property
    def looks(self) -> bool:
        """Whether it only reads and prints."""
        if self.name == "git":
            if self.subcommand in _GIT_LISTS:
                return not self.operands
            is_listing = self.subcommand in ("stash", "worktree") and "list" in self.operands[:1]
            return is_listing or self.subcommand in _GIT_LOOKS
        if started := self.started:
            return started.looks
        if self.name in ("find", "fd"):
            return _FIND_ACTS.isdisjoint(self.arguments)
        if self.name == "sort":
            return not self.has("-o")
        if self.name == "awk":
            return not any(">" in word or word == "inplace" for word in self.arguments)
        return self.name in _LOOKS and not self.edits_in_place


def _git(arguments: Sequence[str]) -> Program:
    at, folder = 0, None
    while at + 1 < len(arguments) and arguments[at].startswith("-"):
        if arguments[at] in _GIT_SETTINGS:
            if arguments[at] != "-c":
                folder = arguments[at + 1]
            at += 1
        at += 1
    return Program("git", arguments[at + 1 :], "git", "".join(arguments[at : at + 1]), folder)


def _name(word: str) -> str:
    name = posixpath.basename(word)
    return "python" if _PYTHON.fullmatch(name) else name


def program_of(words: Sequence[str]) -> Program:
    """The program that does the work, behind `sudo`, `timeout 60`, `uv run` and the like."""
    at = 0
    while at < len(words):
        pair = (_name(words[at]), *words[at + 1 : at + 2])
        wrapper = pair if pair in _WRAPPERS else pair[:1]
        if wrapper not in _WRAPPERS:
            break
        at += len(wrapper)
        while at < len(words) and (words[at].startswith("-") or _SETTING.match(words[at])):
            at += 2 if words[at] in _WRAPPERS[wrapper] else 1
    if at >= len(words):
        return Program("true" if words else "")
    name, arguments = _name(words[at]), words[at + 1 :]
    return _git(arguments) if name == "git" else Program(name, arguments, words[at])
