"""The command that hands a log or a stored conversation over to a new one."""

from pathlib import Path
from typing import Annotated

import typer

from carryon.cli import choosing
from carryon.cli.options import AsJson, Budget, ConversationId, StorePath, Workspace
from carryon.cli.printing import moment, say, say_json
from carryon.errors import CarryOnError

INCOMPLETE = (
    "The log behind this record is incomplete: steps, and words of the user's, may be missing."
)


def _of_log(
    log: Path, call: int | None, budget: int | None, store: str | None, workspace: str | None
) -> str:
    """Its steps are archived, so that they can be recalled. If they are already, it has their pins."""
    from carryon.core.messages import CHECKPOINT_CLOSES
    from carryon.logs import read

    run = read(log)
    calls = run.calls[: call - 1] if call else run.calls
    end = run.calls[len(calls)].at if len(calls) < len(run.calls) else None
    # A log can't choose the workspace. It can only turn out to be this folder's.
    here = Path.cwd().resolve()
    is_here = run.folder is not None and Path(run.folder) in (here, Path.cwd())
    with choosing.context_of(
        workspace or (str(here) if is_here else None), store, budget
    ) as context:
        text = context.handoff(run.messages[:end])
    # `written` is today, which alone would make an old log pass for recent work.
    if logged := max((made.time or 0 for made in calls), default=0):
        text = text.replace(' written="', f' logged="{moment(logged)}" written="', 1)
    if run.gaps:  # its reader doesn't see the warnings
        text = f"{text.removesuffix(CHECKPOINT_CLOSES)}{INCOMPLETE}\n{CHECKPOINT_CLOSES}"
    return text


def handoff(
    log: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LOG]",
            help="Default: this folder's last conversation, stored or in an agent's log.",
        ),
    ] = None,
    conversation: ConversationId = None,
    call: Annotated[
        int | None, typer.Option(min=1, help="Stop before this model call of the log.")
    ] = None,
    budget: Budget = None,
    store: StorePath = None,
    workspace: Workspace = None,
    as_json: AsJson = False,
) -> None:
    """Print a checkpoint, to continue in a new conversation or another agent."""
    from carryon.runtime import latest

    if log and conversation:
        raise CarryOnError("give either a log or --conversation")
    kept = choosing.open_store(store, may_create=bool(log))
    if not (log or conversation or store or latest.of_this_shell(kept)):
        log = latest.newer_log(choosing.workspace(kept), None if call else choosing.current(kept))
    if log:
        text = _of_log(log, call, budget, store, workspace)
    elif call:
        raise CarryOnError("--call is for a log, not for a stored conversation")
    else:
        found, _ = choosing.conversation(kept, conversation)
        if not conversation:
            choosing.say_which(found)
        with choosing.context_of(found.workspace, store, budget) as context:
            text = context.handoff(conversation or found.id, caller=found.caller)
    say_json({"checkpoint": text}) if as_json else say(text)
