"""Calls that run a command, or ask after one that is still running."""

import re
import shlex
from collections.abc import Iterator

from msgspec import structs

from carryon.calls import listings, lookups, names, scripts
from carryon.calls.arguments import Use
from carryon.calls.effects import ANYTHING, Doubted, Effect, Ending, InGit, Moved, Polled, Ran
from carryon.calls.endings import ending_of
from carryon.calls.shell import command as shell
from carryon.calls.shell.place import Request, Shell
from carryon.core.messages import ToolResult
from carryon.core.text import strings_in

_NEW_SHELL = {"shell", "exec_command", "shell_command", "local_shell", "run_shell_command"}
_WORKTREE = re.compile(r"[Ww]orktree at (/\S+?)\.?(?:\s|$)")


def _command(use: Use) -> str:
    command = use.given["command"]
    if isinstance(command, str):
        return command
    words = list(strings_in(command))
    match words:
        case _ if "commands" in use.call.arguments:
            return "\n".join(words)
        case [_, "-c" | "-lc", script]:
            return script
    return shlex.join(words)


def _keeps_folder(use: Use, ending: Ending) -> bool | None:
    """Whether the tool has one shell for all its calls. Several clients call theirs `bash`."""
    name, arguments = use.call.name, use.call.arguments
    if use.is_own:
        return use.kind == "terminal"
    if "folder" in use.given or not names.is_local(use.call):
        return False
    if name == "Bash" or ending.on_screen or arguments.keys() & {"keystrokes", "restart"}:
        return True
    is_opencode = name == "bash" and "description" in arguments
    return False if name in _NEW_SHELL or is_opencode else None


def run(use: Use) -> Iterator[Effect]:
    ending = ending_of(use.call.result, command=True, flags=use.call.name == "Bash")
    request = Request(
        _command(use), use.text("folder"), use.text("purpose"), _keeps_folder(use, ending),
        is_local=use.is_own or names.is_local(use.call),
    )  # fmt: skip
    yield from shell.effects(request, ending, use.shell)


def _within_script(ending: Ending, is_alone: bool) -> Ending:
    """How one of a script's commands ended. The script prints what it likes of their results."""
    if ending.outcome in ("refused", "running", "unfinished") or (
        is_alone and ending.code is not None
    ):
        return ending
    if is_alone and ending.outcome != "failed":
        inner = ending_of(ToolResult("", ending.output), command=True)
        return structs.replace(inner, partial=inner.code is None and not inner.output)
    return Ending(
        ending.output, "unfinished" if ending.outcome == "failed" else "ran", partial=True
    )


def _scripted(commands: list[scripts.Inner], ending: Ending, place: Shell) -> Iterator[Effect]:
    is_alone = len(commands) == 1 and commands[0].is_sure
    folders = {call.folder for call in commands}
    is_plain = len(folders) == 1 and all(call.is_sure for call in commands)
    # Each has a shell of its own, so a `cd` in one doesn't reach the next.
    texts = [c.text if is_alone else f"(\n{c.text}\n)" for c in commands]
    request = Request("\n".join(texts), folders.pop() if is_plain else "", is_local=is_plain)
    for effect in shell.effects(request, _within_script(ending, is_alone), place):
        if isinstance(effect, Ran):
            outcome = "failed" if ending.outcome == "failed" else effect.outcome
            written = "\n".join(call.text for call in commands)
            effect = structs.replace(effect, command=written, outcome=outcome)
        yield effect
    if not is_plain:
        yield from (Doubted(), InGit(ANYTHING, "switched"))


def script(use: Use) -> Iterator[Effect]:
    """Codex's `exec`: JavaScript that calls the shell and patch tools."""
    calls = scripts.calls_in(use.text("source"))
    ending = ending_of(use.call.result, command=True)
    went_through = ending.outcome in ("works", "ran")
    for call in calls.patches:
        for change in listings.read_patch(call.text):
            yield change if went_through and call.is_sure else Doubted((change.path,))
    if calls.commands:
        yield from _scripted(calls.commands, ending, use.shell)
    elif calls.job:
        inner = _within_script(ending, is_alone=True)
        yield Polled(calls.job, inner.output, inner.outcome, inner.code)
    elif not calls.patches or not went_through:
        yield from lookups.other(use)
    if calls.has_unread:
        yield Doubted()


def poll(use: Use) -> Iterator[Effect]:
    ending = ending_of(use.call.result, command=True)
    is_own_error = ending.code is None and use.ending.outcome in ("failed", "refused")
    if use.call.result is None or (is_own_error and "<status>" not in use.call.result.text):
        yield from lookups.other(use)  # the poll failed, which says nothing of the job
        return
    stops = not names.words_in(use.call.name).isdisjoint(("kill", "stop"))
    outcome = "unfinished" if stops and ending.outcome == "ran" else ending.outcome
    yield Polled(use.text("job"), ending.output, outcome, ending.code)


def worktree(use: Use) -> Iterator[Effect]:
    """Claude Code moves its shell into a worktree of its own, and back."""
    entered = _WORKTREE.search(use.ending.output[: listings.LONGEST_HIT])
    if use.call.name == "EnterWorktree" and entered:
        use.shell.folders = (entered[1],)
        yield from (InGit(entered[1], "started"), Moved("folder", f"Your shell is in {entered[1]}"))
    else:
        use.shell.folders = (ANYTHING,) if use.call.name == "EnterWorktree" else ("",)
        yield Moved("folder", "")
    yield from lookups.other(use)
