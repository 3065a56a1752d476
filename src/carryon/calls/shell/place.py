"""The folder that a call starts in. Some clients keep one shell, and others start one each time."""

import re
from collections.abc import Iterator

from msgspec import Struct, structs

from carryon.calls.effects import ANYTHING, Effect, Ending, InGit, Moved
from carryon.calls.shell.flow import Flow, Folders, certain, either
from carryon.calls.shell.syntax import parse
from carryon.core.paths import is_absolute
from carryon.core.steps import Call
from carryon.core.text import strings_in

START: Folders = ("",)
_RESET = "Shell cwd was reset to "
_MOVE = re.compile(r"\b(?:cd|pushd|popd|pwd)\b")


class Shell(Struct):
    """Where a conversation's shell is between calls. "" is the folder that it started in."""

    folders: Folders = START  # more than one if it can't be told
    resets: bool = False  # it was seen to start anew for each call

    def copy(self) -> Shell:
        return structs.replace(self)


class Request(Struct, frozen=True):
    command: str
    folder: str = ""  # the call's own working folder
    purpose: str = ""
    keeps_folder: bool | None = False  # whether this tool's shell does, between calls
    is_local: bool = True  # else its files are another machine's


def tells_folder(call: Call) -> bool:
    """Whether a call may say where the shell is. Most can be passed over unparsed."""
    if "Worktree" in call.name or (call.result and _RESET in call.result.text):
        return True
    return any(map(_MOVE.search, strings_in(call.arguments)))


def _starts_anew(shell: Shell, flow: Flow) -> bool:
    """`cd api` works twice in a row only if the shell went back in between."""
    first = flow.runs[0] if flow.runs else None
    if first is None or first.program.name != "cd" or not first.worked:
        return False
    top = "".join(first.program.operands).removeprefix("./").partition("/")[0]
    return top not in ("", ".", "..") and any(f.partition("/")[0] == top for f in shell.folders)


def _carry(shell: Shell, request: Request, flow: Flow, ending: Ending) -> None:
    """Note where the next call will start."""
    printed = ending.output.strip()
    if request.command.strip() == "pwd" and is_absolute(printed) and "\n" not in printed:
        if certain(shell.folders) is None:
            shell.folders = (printed,)
    elif request.keeps_folder is None:
        shell.folders = either(START, flow.folders)
    elif ending.outcome in ("works", "ran") or ending.on_screen:
        shell.folders = flow.folders
    else:  # some clients note the folder only after a command that worked
        shell.folders = either(shell.folders, flow.folders)


def follow(request: Request, ending: Ending, shell: Shell) -> tuple[Flow | None, Folders]:
    """The command's flow, if it can be parsed, and the folders that it may have started in."""
    parts = parse(request.command)
    tells = bool(_MOVE.search(request.command))
    is_in_doubt = request.keeps_folder is None
    if is_in_doubt and tells and parts is not None and not shell.resets:
        shell.resets = ending.new_shell or _starts_anew(shell, Flow(parts, ending, START))
    keeps = request.keeps_folder or (is_in_doubt and not shell.resets)
    start = shell.folders if keeps else (request.folder,)
    flow = None if parts is None else Flow(parts, ending, start)
    if keeps and tells and flow:
        _carry(shell, request, flow, ending)
    elif keeps and tells:
        shell.folders = (ANYTHING,)
    return flow, start


def moves(request: Request, ending: Ending, shell: Shell, start: Folders) -> Iterator[Effect]:
    last_line = ending.output.rstrip().rpartition("\n")[2]
    if last_line.startswith(_RESET):
        shell.folders = (last_line.removeprefix(_RESET),)
        yield Moved("folder", f"Your client put the shell back in {shell.folders[0]}")
        # The project may be a worktree within the repository that the shell has just left.
        yield InGit(shell.folders[0], "started")
    elif request.keeps_folder and shell.folders != start:
        folder = certain(shell.folders)
        yield Moved("folder", f"Your shell is in {folder}" if folder else "")
