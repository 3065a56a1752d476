"""Which parts of a command ran, how each ended, and in which folder.

Two things tell. The exit code is that of the last part that ran. And programs such as `rm` and
`cd` complain when they fail, so an output with no complaint shows that they worked. Whatever
neither settles is None.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from msgspec import Struct, structs

from carryon.calls.effects import ANYTHING, Ending
from carryon.calls.listings import is_cut
from carryon.calls.shell.programs import ASKS, MOVES, SHELLS, Program, program_of
from carryon.calls.shell.syntax import Expanded, Part, parse
from carryon.core.paths import is_absolute

MOST_FOLDERS = 4  # that the shell may be in; with more, it may be anywhere
DEEPEST = 20  # blocks within blocks
MOST_COMPLAINTS = 100  # lines from the shell itself that are read
type Folders = tuple[str, ...]
type Pipeline = list[Part]
type Statuses = frozenset[bool]  # how something may have ended; True is exit code 0
WORKED, FAILED, EITHER = frozenset([True]), frozenset([False]), frozenset([True, False])
_COMPLAIN = MOVES | {
    "rm", "mv", "cp", "mkdir", "touch", "cat", "tee", "sed", "head", "tail", "nl", "ls", "chmod",
    "echo", "printf", "true", ":", "set", "pwd", "sleep", "apply_patch",
}  # fmt: skip
_GIT_COMPLAINS = {"add", "init", "checkout", "switch", "restore", "status", "mv", "rm"}
_SHELL_COMPLAINT = re.compile(r"(?:sh|\(eval\)):(.{0,1000}+)")
_ABORTS = ("syntax error", "parse error", "unbound variable", "no matches found", "substitution")


class Run(Struct, frozen=True):
    """One program that may have run."""

    part: Part
    program: Program
    ran: bool  # for sure
    worked: bool | None  # True only if it surely ran; False if it can only have failed
    opened: bool  # its redirections surely took place
    heard: bool  # what it printed is in the output, or goes down its pipeline
    folders: Folders

    def places(self, path: str) -> list[str]:
        """The files that one of its words may mean."""
        return list(_within(self.folders, path))

    def place(self, path: str) -> str | None:
        """The file that one of its words means, if that is certain."""
        return certain(self.places(path))


class _Setting(Struct, frozen=True):
    """What holds for every part of a block."""

    ran: bool = True
    hides_output: bool = False
    hides_errors: bool = False
    depth: int = 0


def certain(paths: Sequence[str]) -> str | None:
    return paths[0] if len(paths) == 1 and ANYTHING not in paths[0] else None


def either(*folders: Iterable[str]) -> Folders:
    all_of = tuple(dict.fromkeys(folder for some in folders for folder in some))
    return all_of if len(all_of) <= MOST_FOLDERS else (ANYTHING,)


def _within(folders: Folders, path: str) -> Folders:
    if isinstance(path, Expanded) and path.startswith(ANYTHING):
        return (str(path),)
    joined = [path] if is_absolute(path) else [posixpath.join(folder, path) for folder in folders]
    if any(ANYTHING in each and ".." in each for each in joined):
        return (ANYTHING,)
    return either("" if each == "." else each for each in map(posixpath.normpath, joined))


def _split(parts: Sequence[Part]) -> Iterator[list[Pipeline]]:
    """Statements, each a list of the pipelines that `&&` and `||` join."""
    statement: list[Pipeline] = [[]]
    for part in parts:
        statement[-1].append(part)
        if part.then in ("&&", "||") and part is not parts[-1]:
            statement.append([])
        elif part.then != "|" or part is parts[-1]:
            yield statement
            statement = [[]]


def _fates(
    statement: list[Pipeline], possible: list[Statuses], final: Statuses
) -> list[set[bool | None]]:
    """For each pipeline, all that can have become of it: its status, or None for being skipped."""
    needs = [True, *(pipeline[-1].then == "&&" for pipeline in statement[:-1])]
    before = [WORKED]
    for need, own in zip(needs, possible, strict=True):
        before.append(before[-1] - {need} | (own if need in before[-1] else frozenset()))
    fates: list[set[bool | None]] = []
    after = before[-1] & final
    for need, own, earlier in reversed(list(zip(needs, possible, before, strict=False))):
        ended = own & after if need in earlier else frozenset()
        skipped = (earlier - {need}) & after
        fates.append({*ended, *([None] if skipped else [])})
        after = skipped | (frozenset([need]) if ended else frozenset())
    return fates[::-1]


def _script(program: Program) -> list[Part] | None:
    """The parts of `sh -c '…'`."""
    script = program.value("-c", "-lc") if program.name in SHELLS else None
    return None if script is None or isinstance(script, Expanded) else parse(script)


def _exits(parts: Sequence[Part]) -> bool:
    return any(part.words[:1] in (["exit"], ["exec"]) or _exits(part.body) for part in parts)


class Flow:
    """`runs` has the programs in order, without those that were surely skipped."""

    def __init__(self, parts: Sequence[Part], ending: Ending, folders: Folders) -> None:
        self.runs: list[Run] = []
        self.folders = folders
        self.in_background = False
        self._ending = ending
        self._stops_on_error = self._pipefail = self._may_have_left = False
        is_over = ending.outcome in ("works", "ran", "failed")
        is_aborted = any(abort in line for line in self._shell_said for abort in _ABORTS)
        is_whole = not (ending.partial or is_cut(ending.output))
        setting = _Setting(is_over and not is_aborted, hides_errors=not is_whole)
        self._sequence(parts, self._final(parts), setting)

    def _final(self, parts: Sequence[Part]) -> Statuses:
        if self._ending.outcome == "works":
            return WORKED
        if self._ending.outcome == "failed":
            return FAILED
        # Claude Code flags every failure, but for those that are only an answer.
        asks = bool(parts) and program_of(parts[-1].words).name in ASKS | {"find"}
        return WORKED if self._ending.unflagged and not asks else EITHER

    @cached_property
    def _shell_said(self) -> list[str]:
        output = self._ending.output
        return _SHELL_COMPLAINT.findall(output) if "sh:" in output or "(eval):" in output else []

    def _shell_named(self, words: Iterable[str]) -> bool:
        return any(word in line for word in words for line in self._shell_said[:MOST_COMPLAINTS])

    def _is_silent(self, part: Part, setting: _Setting) -> bool:
        """Whether it would have complained of a failure, and did not."""
        program, output = program_of(part.words), self._ending.output
        is_diverted = part.joins_errors and (part.hides_output or part.then == "|")
        if setting.hides_errors or part.hides_errors or is_diverted:
            return False
        if self._shell_named([f"{program.name}:", *(path for _, path in part.writes)]):
            return False
        if program.name == "git" and program.subcommand in _GIT_COMPLAINS:
            return not any(complaint in output for complaint in ("fatal: ", "error: ", "hint: "))
        return program.name in _COMPLAIN and f"{program.name}: " not in output

    def _possible(self, pipeline: Pipeline, setting: _Setting) -> Statuses:
        deciding = pipeline if self._pipefail else pipeline[-1:]
        if not all(self._is_silent(part, setting) for part in deciding):
            return EITHER
        return FAILED if pipeline[0].negated else WORKED

    def _sequence(self, parts: Sequence[Part], final: Statuses, setting: _Setting) -> None:
        statements = list(_split(parts))
        is_reached = setting.ran
        exits = _exits(parts)
        for statement in statements:
            all_worked = self._stops_on_error and final == WORKED and not exits
            status = EITHER
            if statement is statements[-1] and is_reached and not self._may_have_left:
                status = EITHER if _exits([p for pipe in statement for p in pipe]) else final
            elif all_worked and len(statement) == 1 and not statement[0][0].negated:
                status = WORKED
            may_fail = self._statement(statement, status, structs.replace(setting, ran=is_reached))
            if self._stops_on_error and may_fail and not all_worked:
                is_reached = False

    def _statement(self, statement: list[Pipeline], final: Statuses, setting: _Setting) -> bool:
        """Returns whether it may have failed."""
        folders = self.folders
        is_background = statement[-1][-1].then == "&"
        if is_background:
            self.in_background = True
            final, setting = EITHER, structs.replace(setting, ran=False)
        is_told = setting.ran and not self._may_have_left
        possible = [self._possible(pipe, setting) if is_told else EITHER for pipe in statement]
        fates = _fates(statement, possible, final)
        if not all(fates):  # the exit code contradicts the silence, and is the better witness
            fates = _fates(statement, [EITHER] * len(statement), final)
        for pipeline, fate in zip(statement, fates, strict=True):
            if statuses := frozenset(status for status in fate if status is not None):
                ran = setting.ran and None not in fate and not self._may_have_left
                self._pipeline(pipeline, statuses, structs.replace(setting, ran=ran))
        if is_background:
            self.folders = folders
        return any(False in fate for fate in fates)

    def _pipeline(self, pipeline: Pipeline, statuses: Statuses, setting: _Setting) -> None:
        folders = self.folders
        if pipeline[0].negated:
            statuses = frozenset(not status for status in statuses)
        is_joint = self._pipefail and len(pipeline) > 1
        for part in pipeline:
            decides = statuses == WORKED if is_joint else part is pipeline[-1]
            own = WORKED if self._is_silent(part, setting) else EITHER
            self._part(part, statuses if decides else own, setting)
            if len(pipeline) > 1:  # each part has a shell of its own
                self.folders = folders

    def _part(self, part: Part, statuses: Statuses, setting: _Setting) -> None:
        program = program_of(part.words)
        script = _script(program)
        worked = None
        if statuses == FAILED or (statuses == WORKED and setting.ran):
            worked = statuses == WORKED
        is_refused = setting.hides_errors or self._shell_named(path for _, path in part.writes)
        opened = setting.ran and (bool(worked) or not (is_refused or part.hides_errors))
        heard = not (setting.hides_output or part.hides_output)
        is_block = bool(part.block or script) and setting.depth < DEEPEST
        if part.writes or not is_block:
            shown = Program("true") if is_block else program
            self.runs.append(Run(part, shown, setting.ran, worked, opened, heard, self.folders))
        if (part.body or script) and setting.depth < DEEPEST:
            is_plain = part.block in ("group", "subshell") or bool(script)
            is_taken = not heard or part.then == "|" or not is_block
            inner = _Setting(
                ran=setting.ran and is_plain and (opened or not part.writes),
                hides_output=is_taken,
                hides_errors=setting.hides_errors
                or part.hides_errors
                or (part.joins_errors and is_taken),
                depth=setting.depth + 1,
            )
            self._block(script or part.body, part.block, statuses if inner.ran else EITHER, inner)
        self._follow(program, worked)

    def _block(self, parts: list[Part], block: str, final: Statuses, setting: _Setting) -> None:
        outside = self.folders, self._stops_on_error, self._pipefail, self._may_have_left
        self._sequence(parts, final, setting)
        if block == "control" and self.folders != outside[0]:  # a loop may have moved many times
            self.folders = (ANYTHING,)
        elif block not in ("group", "control"):
            self.folders, self._stops_on_error, self._pipefail, self._may_have_left = outside

    def _follow(self, program: Program, worked: bool | None) -> None:
        """Take in what a part does to the shell itself."""
        if program.name in ("exit", "exec"):
            self._may_have_left = True
        elif program.name == "set":
            self._stops_on_error |= program.has("-e") or "errexit" in program.arguments
            self._pipefail |= "pipefail" in program.arguments
        elif program.name in MOVES and worked is not False:
            is_back = program.name == "popd" or "-" in program.arguments
            target = Expanded(ANYTHING) if is_back else next(iter(program.operands), "~")
            moved = _within(self.folders, target)
            self.folders = moved if worked else either(self.folders, moved)
