"""What a command showed of a git repository. A move that it doesn't show makes the place unknown."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from carryon.calls.effects import ANYTHING, GitEvent, InGit
from carryon.calls.shell.flow import Run
from carryon.calls.shell.programs import MOVES, Program, operands_of
from carryon.calls.shell.syntax import Expanded

type News = Iterator[tuple[GitEvent, str, str]]  # the event, its value, and a commit's subject
_SWITCHED = re.compile(
    r"(?:Switched to (?:.{0,20} )?branch|Already on|Reset branch) '(\S+)'$", re.M
)
_STATUS = re.compile(r"^(?:On branch |## (?:No commits yet on )?)(\S++)(?: \[.*+)?$", re.MULTILINE)
_COMMITTED = re.compile(r"^\[(\S++|detached HEAD) (?:\(\S++ )?([0-9a-f]{7,40}+)\] (.*+)", re.M)
_LOGGED = re.compile(r"([0-9a-f]{7,40}+) (?:\(HEAD[^)\n]*+\) )?(.++)")
_PUSHED = re.compile(r"^ [ *+] (?:\[new branch\]|[0-9a-f.]++) ++(\S++) -> ", re.MULTILINE)
_PULL_REQUEST = re.compile(r"^https://\S{1,300}/(?:pull|merge_requests)/\d++$", re.MULTILINE)
_LOG_OPTION = re.compile(r"--oneline|--(?:no-)?decorate|-n|-?n?\d++")
_MOVE_THE_HEAD = {"merge", "pull", "cherry-pick", "revert", "am", "reset"}
_MAY_SWITCH = {"rebase", "bisect", "symbolic-ref", "update-ref"}
_CREATES = ("-b", "-B", "-c", "-C", "--create", "--orphan")


class _Reader:
    def __init__(self, runs: Sequence[Run], output: str) -> None:
        self._runs, self._output = runs, output
        self._printing = [run for run in runs if run.program.name not in MOVES]

    def _own(self, run: Run, pattern: re.Pattern[str], *subcommands: str) -> re.Match[str] | None:
        """The line that this part printed, if each part of its kind printed one."""
        alike = [other for other in self._runs if other.program.subcommand in subcommands]
        found = list(pattern.finditer(self._output))
        if len(found) != len(alike):
            return None
        return next(line for other, line in zip(alike, found, strict=True) if other is run)

    def _switch(self, run: Run) -> News:
        program = run.program
        operands = operands_of(program.arguments, _CREATES)
        created = program.value(*_CREATES, "-qb", "-qc")
        if not created and ("--" in program.arguments or operands[1:] or operands == ["."]):
            return  # it restores files
        printed = self._own(run, _SWITCHED, "checkout", "switch")
        name = ""
        if printed:
            name = printed[1]
        elif run.worked and (created or program.subcommand == "switch"):
            name = "" if program.has("-d", "--detach", "-t") else created or "".join(operands)
        is_here = created and set(operands) <= {created} and not program.has("--orphan")
        if name and is_here:
            yield "branched", _known(name), ""
        else:
            yield "switched", _known(name), ""

    def _commit(self, run: Run) -> News:
        printed = self._own(run, _COMMITTED, "commit")
        if not (printed or run.worked):
            yield "moved", "", ""
            return
        if run.program.has("--amend"):
            yield "amended", "", ""
        if printed:
            yield "on", "" if " " in printed[1] else printed[1], ""
            yield "committed", printed[2], printed[3]
        else:
            message = _known(run.program.value("-m", "-qm", "-am", "-qam", "-aqm") or "")
            yield "committed", "", " ".join(message.strip().partition("\n\n")[0].split("\n"))

    def _push(self, run: Run) -> News:
        program = run.program
        if program.has("--delete", "-d", "--tags", "-n"):
            return
        names = _PUSHED.findall(self._output) if run.ran else []
        if run.worked and not names:
            names = [name.partition(":")[0].lstrip("+") for name in program.operands[1:]] or [
                "HEAD"
            ]
        if len([other for other in self._runs if other.program.subcommand == "push"]) == 1:
            yield from (("pushed", name, "") for name in names if _known(name))

    def _status(self, run: Run) -> News:
        # In a short status, a line with "##" could as well be a heading that `cat` printed.
        is_short = run.program.has("-s", "--short", "--porcelain")
        names_branch = not is_short or run.program.has("-b", "--branch")
        printed = self._own(run, _STATUS, "status") if run.ran and names_branch else None
        if printed and printed[0].startswith("##") == is_short:
            yield "on", printed[1].partition("...")[0], ""
        if len(self._printing) == 1 and "nothing to commit, working tree clean" in self._output:
            yield "settled", "", ""

    def _look(self, run: Run) -> News:
        """What a command prints that does nothing else."""
        program, line = run.program, self._output.strip().partition("\n")[0]
        if len(self._printing) > 1 or not run.heard or ":" in line.partition(" ")[0]:
            return
        asked = [program.subcommand, *program.arguments]
        if asked in (["branch", "--show-current"], ["rev-parse", "--abbrev-ref", "HEAD"]):
            yield "on", "" if line == "HEAD" else line, ""
        is_log = program.subcommand == "log" and all(map(_LOG_OPTION.fullmatch, program.arguments))
        if is_log and (logged := _LOGGED.fullmatch(line)):
            yield "head", logged[1], logged[2]

    def _by_git(self, run: Run) -> News:
        program, subcommand = run.program, run.program.subcommand
        if subcommand in _MOVE_THE_HEAD and not _keeps_head(program):
            yield "moved", "", ""
        elif subcommand in _MAY_SWITCH or (subcommand == "stash" and "branch" in program.operands):
            yield "switched", "", ""
        if run.worked is False or program.has("--dry-run"):
            return
        if subcommand in ("checkout", "switch"):
            yield from self._switch(run)
        elif subcommand == "branch" and program.has("-m", "-M"):
            is_own = run.worked and len(program.operands) == 1
            yield "branched", _known(program.operands[0]) if is_own else "", ""
        elif subcommand == "commit":
            yield from self._commit(run)
        elif subcommand == "push":
            yield from self._push(run)
        elif subcommand == "status":
            yield from self._status(run)
        elif program.looks:
            yield from self._look(run)
        elif subcommand in ("stash", "clean", "restore") or program.has("--hard"):
            yield "settled", "", ""

    def news(self, run: Run) -> News:
        program = run.program.started or run.program
        if program is not run.program and program.name == "git" and not program.looks:
            yield "switched", "", ""
        elif run.program.name == "git":
            yield from self._by_git(run)
        elif program.name in ("gh", "glab"):
            action = program.operands[1:2]
            is_new = action == ["create"] and "already exists" not in self._output
            if is_new and (address := _PULL_REQUEST.search(self._output)):
                yield "opened", address[0], ""
            elif action in (["checkout"], ["merge"]):
                yield "switched", "", ""


def _known(word: str) -> str:
    return "" if isinstance(word, Expanded) or word.startswith(("-", "@")) else word


def _keeps_head(program: Program) -> bool:
    """`git reset` with paths, or with no commit, only unstages."""
    has_paths = "--" in program.arguments or program.operands[1:]
    return program.subcommand == "reset" and bool(has_paths or program.operands in ([], ["HEAD"]))


def _new_folder(program: Program) -> str | None:
    """Where `git init`, `clone` or `worktree add` puts a repository of its own."""
    operands = operands_of(program.arguments, ("-b", "-B", "--branch", "--depth"))
    if program.subcommand == "init":
        return operands[0] if operands else "."
    if program.subcommand == "clone" and operands:
        return (
            posixpath.basename(operands[0]).removesuffix(".git")
            if not operands[1:]
            else operands[1]
        )
    if program.subcommand == "worktree" and operands[:1] == ["add"] and operands[1:]:
        return operands[1]
    return None


def delivery_of(run: Run) -> str:
    """Its name, if it hands work in. That is done once, however the command is worded."""
    program = run.program
    if program.subcommand in ("commit", "push"):
        return f"git {program.subcommand}"
    return "gh pr create" if [program.name, *program.operands[:2]] == ["gh", "pr", "create"] else ""


def git_news(runs: Sequence[Run], output: str) -> Iterator[InGit]:
    reader = _Reader(runs, output)
    for run in runs:
        new = _new_folder(run.program)
        if new and run.worked is not False and (folder := run.place(new)) is not None:
            yield InGit(folder, "started")
        folder = run.place(run.program.folder or ".")
        for event, value, subject in reader.news(run):
            if folder is not None:
                yield InGit(folder, event, value, subject)
            elif not run.program.looks:
                yield InGit(ANYTHING, "switched")
