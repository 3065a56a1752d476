"""The command that hands a log or a stored conversation over to a new one."""

from pathlib import Path
from typing import Annotated

import typer

from carryon import settings
from carryon.cli import stored
from carryon.cli.options import AsJson, Budget, ConversationId, StorePath, Workspace
from carryon.cli.printing import moment, say, say_json
from carryon.errors import CarryOnError, LogError


def handoff(
    log: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LOG]",
            help="Default: this folder's newest Claude Code or Codex log, or else its stored conversation.",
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
    from carryon.context import Context
    from carryon.logs import newest, read

    if log and conversation:
        raise CarryOnError("give either a log or --conversation")
    if not (log or conversation or store):
        try:
            log = newest(Path.cwd())
        except LogError:
            if not stored.exists(settings.load().store):
                raise
    if log:
        run = read(log)
        calls = run.calls[: call - 1] if call else run.calls
        end = run.calls[len(calls)].at if len(calls) < len(run.calls) else None
        with Context(workspace, store=":memory:", budget=budget, **stored.NO_MODEL) as context:
            text = context.handoff(run.messages[:end])
        # `written` is today, which alone would make an old log pass for recent work.
        if logged := max((made.time or 0 for made in calls), default=0):
            text = text.replace(' written="', f' logged="{moment(logged)}" written="', 1)
    elif call:
        raise CarryOnError("--call is for a log, not for a stored conversation")
    else:
        with stored.opened(store, conversation, budget) as (context, found, id):
            text = context.handoff(id, caller=found.caller)
    say_json({"checkpoint": text}) if as_json else say(text)
