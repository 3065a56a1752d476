"""What a shell command did to files and to the shell. It is read, never run."""

import posixpath
import re
from collections.abc import Iterator

from msgspec import Struct, structs

from carryon.calls import listings
from carryon.calls.effects import Changed, Effect, Ending, Moved, Ran, Saw
from carryon.core.paths import is_absolute

MOST_PARTS = 2_000  # of one command line; a longer one is a script, and the rest is not read
_TOKEN = re.compile(
    r"""(?P<heredoc><<-?[ \t]*['"]?(?P<end>\w+)['"]?)|(?P<noise>\d?>&\d|2>>?\s*[^\s;&|]+|\\\n|#[^\n]*)"""
    r"""|(?P<operator>&&|\|\||>>|&?>|[;|&\n<])"""
    r"""|(?P<word>(?:[^\s'"\\;&|<>$]++|\$(?:\([\w ./=-]{1,200}\))?|'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.)++)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)
_ASSIGNMENT = re.compile(r"\w+=|(?:env|sudo|time|nohup)$")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]{2,4}$")
_SEARCHES = {"grep", "rg", "egrep", "ag"}
_READERS = {"cat", "head", "tail", "sed", "nl"}
_LOOKS = _SEARCHES | _READERS | {
    "ls", "find", "tree", "wc", "pwd", "which", "echo", "cd", "sort", "uniq", "cut", "stat",
    "file", "diff", "awk", "jq", "true", "printf", "du", "tr", "sleep",
}  # fmt: skip
_GIT_LOOKS = {"status", "diff", "log", "show", "blame", "grep", "rev-parse", "ls-files"}
_RESET = re.compile(r"(?:^|\n)Shell cwd was reset to (.+)\s*$")
_BRANCH = re.compile(
    r"^(?:On branch |Switched to (?:a new )?branch '|Already on '|## )([^\s']+?)(?:\.\.\.|'|\s|$)",
    re.MULTILINE,
)


class Simple(Struct):
    """One program's part of a command line."""

    words: list[str] = []
    writes: list[tuple[str, str]] = []  # redirections: operator and target
    stdin: str | None = None  # a here-document
    then: str = ""  # the operator after it

    @property
    def program(self) -> str:
        return posixpath.basename(self.words[0]) if self.words else ""

    @property
    def operands(self) -> list[str]:
        return [word for word in self.words[1:] if word and not word.startswith("-")]

    @property
    def in_place(self) -> bool:
        return self.program in ("sed", "perl") and any(
            re.match(r"-\w*i|--in-place", w) for w in self.words
        )

    @property
    def looks(self) -> bool:
        if self.writes or self.in_place or {"-delete", "-exec"} & set(self.words):
            return False
        is_git_look = self.program == "git" and not _GIT_LOOKS.isdisjoint(self.operands[:2])
        return self.program in _LOOKS or is_git_look


def parse(command: str) -> list[Simple]:
    parts, at, redirect = [Simple()], 0, ""
    waiting: list[tuple[Simple, str]] = []
    while len(parts) < MOST_PARTS and (token := _TOKEN.search(command, at)):
        at, part = token.end(), parts[-1]
        if token["heredoc"]:
            waiting.append((part, token["end"]))
        elif token["word"]:
            word = _QUOTED.sub(lambda piece: piece[piece.lastindex or 0], token["word"])
            if ">" in redirect and not word.startswith("/dev/"):
                part.writes.append((redirect, word))
            elif not redirect and (part.words or not _ASSIGNMENT.match(word)):
                part.words.append(word)
            redirect = ""
        elif token["operator"] in (">", ">>", "&>", "<"):
            redirect = token[0]
        elif token["operator"]:
            part.then = token[0]
            parts.append(Simple())
            while waiting and token[0] == "\n":
                reader, mark = waiting.pop(0)
                end = re.compile(rf"^\t*{mark}$", re.MULTILINE).search(command, at)
                reader.stdin = command[at : end.start() if end else None]
                at = end.end() if end else len(command)
    return [part for part in parts if part.words or part.writes]


def _changes(part: Simple) -> Iterator[Changed]:
    text = part.stdin if part.program in ("cat", "tee") else None
    writes = part.writes
    if part.program == "tee":
        writes = [(">>" if "-a" in part.words else ">", path) for path in part.operands]
    for operator, path in writes:
        if operator == ">>":
            yield Changed(path, "edited", hunks=(("", text),) if text else ())
        else:
            yield Changed(path, "wrote", text)
    operands = part.operands
    if part.program == "apply_patch":
        yield from listings.read_patch(part.stdin or "".join(operands))
    elif part.in_place:
        yield from (Changed(path, "changed") for path in operands[1:] if " " not in path)
    elif part.program == "git" and operands[:1] in (["checkout"], ["restore"]):
        is_revert = {"-b", "-B", "--staged"}.isdisjoint(part.words)
        for path in filter(_FILE_NAME.search, operands[1:] if is_revert else ()):
            # Nothing that was known of its text holds any longer.
            yield from (Changed(path, "deleted"), Changed(path, "changed"))
    elif part.program == "rm":
        yield from (Changed(path, "deleted") for path in operands)
    elif part.program in ("cp", "mv") and len(operands) == 2:
        source, target = operands
        if target.endswith(("/", ".")):
            target = posixpath.join(target, posixpath.basename(source))
        yield from [Changed(source, "deleted")] * (part.program == "mv")
        yield Changed(target, "wrote")


def _files_read(part: Simple) -> list[str]:
    if part.program not in _READERS or not part.looks:
        return []
    operands = part.operands[1:] if part.program == "sed" else part.operands
    return [word for word in operands if not word.lstrip("+").isdigit()]


def _first_line(pipeline: list[Simple]) -> int | None:
    """The number in its file of a pipeline's first line of output, if it prints one stretch."""
    first = 1
    for part in pipeline:
        stretch = re.fullmatch(r"(\d{1,9})(?:,(?:\d+|\$))?p", "".join(part.operands[:1]))
        if part.program == "sed" and stretch:
            first += int(stretch[1]) - 1
        elif part.program not in ("cat", "head", "nl"):
            return None
    return first


def _numbers_its_hits(pipeline: list[Simple]) -> bool:
    return len(pipeline) == 1 and pipeline[0].program in _SEARCHES and "-n" in pipeline[0].words


def _seen(work: list[Simple], output: str) -> Iterator[Saw]:
    paths = [path for part in work for path in _files_read(part)]
    if len(paths) == 1 and all(part.then == "|" for part in work[:-1]):
        yield listings.read_listing(paths[0], output, _first_line(work))
        if work[0].words == ["cat", paths[0]] and _numbers_its_hits(work[1:]):
            yield from listings.read_hits(output, paths[0])
        return
    yield from map(Saw, paths)
    if work and work[0].program in _SEARCHES and all(part.looks for part in work):
        named = [word for word in work[0].operands[1:] if "." in posixpath.basename(word)[1:]]
        yield from listings.read_hits(output, named[0] if len(named) == 1 else None)


def _hides_failure(work: list[Simple]) -> bool:
    """Whether the exit code is only that of a filter or an `echo` behind the real work."""
    last = max((at for at, part in enumerate(work) if not _is_passive(part)), default=len(work))
    is_strict = any("pipefail" in part.words for part in work)
    return not is_strict and any(part.then != "&&" for part in work[last:-1])


def _is_passive(part: Simple) -> bool:
    return part.looks or part.program == "tee"


def _within(folder: str, path: str) -> str:
    return posixpath.normpath(path if is_absolute(path) else posixpath.join(folder, path))


def effects(command: str, ending: Ending, folder: str = "", purpose: str = "") -> Iterator[Effect]:
    parts = parse(command)
    work: list[Simple] = []
    done = ending.outcome in ("works", "ran")
    here = folder
    found: list[Saw | Changed] = []

    def placed(effect: Saw | Changed) -> None:
        if not re.search(r"[$*`{(]", effect.path):  # the shell would have expanded it
            effect = structs.replace(effect, path=_within(here, effect.path))
            found.append(effect)

    for part in parts if ending.outcome != "refused" else ():
        if part.program == "cd" and part.operands:
            here = _within(here, part.operands[0])
            continue
        work.append(part)
        for change in _changes(part):
            # In a command that failed, only a redirection is sure to have been tried.
            placed(change if done or part.writes else Changed(change.path, "changed"))
    for saw in _seen(work, ending.output) if done else ():
        placed(saw)
    yield from found
    if reset := _RESET.search(ending.output[-1_000:]):
        yield Moved("folder", f"Your client put the shell back in {reset[1]}")
    elif here != folder and (done or "cd: " not in ending.output[:200]):
        yield Moved("folder", f"Your last `cd` was to {here}")
    if any(
        part.program == "git" and {"status", "checkout", "switch"} & set(part.words[:4])
        for part in work
    ):
        switched = [
            p.operands[-1]
            for p in work
            if done
            and p.program == "git"
            and ({"-b", "switch"} & set(p.words))
            and len(p.operands) == 2
        ]
        if branches := _BRANCH.findall(ending.output[:2_000])[:1] or switched:
            yield Moved("branch", f"Git branch {branches[-1]}")
    only_files = done and all(
        part.program == "apply_patch" or (part.program == "cat" and part.stdin and part.writes)
        for part in work
    )
    # A listing ends where a client cut out the middle of the output, and the rest must not be lost.
    least = max(ending.output.count("\n") * 0.8 - 8, 0)
    listed = any(isinstance(e, Saw) and len(e.lines) > least and not e.searched for e in found)
    if not (only_files or listed):
        job = ending.job or ("&" if any(part.then == "&" for part in work) and done else "")
        looks = bool(work) and all(part.looks for part in work)
        if ending.outcome == "works" and _hides_failure(work):
            ending = Ending(ending.output, "ran")
        outcome = "running" if job else ending.outcome
        yield Ran(command.strip(), ending.output, outcome, ending.code, looks, folder, purpose, job)
