"""The commands for what the user has settled: rules, pins and approvals."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carryon.cli import choosing
from carryon.cli.options import AsJson, ConversationId, StorePath, Withdraw
from carryon.cli.printing import moment, say, say_json, say_table
from carryon.core.text import counted, one_line
from carryon.errors import ConversationError

if TYPE_CHECKING:
    from carryon.runtime.status import Settled, Status

MOST_CONVERSATIONS = 5  # on the status screen


def _name(path: str, workspace: str) -> str:
    """A path as it was typed here, in the workspace's terms."""
    from carryon.core.paths import Paths

    is_here = workspace and Path.cwd().resolve().is_relative_to(workspace) and "://" not in path
    return Paths(workspace).name(str(Path.cwd().resolve() / path) if is_here else path)


def _grounds(entry: Settled) -> str:
    said = f'recorded by the agent; you said "{one_line(entry.said)}"' if entry.said else ""
    return "; ".join(filter(None, [one_line(entry.reason), said]))


def _say_settled(found: Status) -> None:
    if found.rules:
        say()
        origins = {True: "recorded by the agent", False: "pinned"}
        rows = [(r.id, moment(r.at), origins[bool(r.said)], r.subject) for r in found.rules]
        say_table((">no.", "since", "how", "rule"), rows)
    if found.approvals:
        say()
        files = [(a.id, moment(a.at), a.subject, a.state, _grounds(a)) for a in found.approvals]
        say_table((">no.", "approved", "file", "today", "why"), files)
    if found.withdrawn:
        say()
        gone = [(w.id, moment(w.at), f"{w.subject}: {_grounds(w)}") for w in found.withdrawn]
        say_table((">no.", "withdrawn", "what"), gone)
    say()
    if any(approval.state in ("stale", "gone") for approval in found.approvals):
        say("`carryon restore FILE` brings an approved version back.")
    if found.rules or found.approvals or found.withdrawn:
        say("`carryon strike NO` undoes a line.")
    else:
        say("No rules or approvals yet: see `carryon pin --project` and `carryon approve`.")


def _say_conversations(found: Status) -> None:
    say()
    if not found.conversations:
        say("No conversations in this folder yet: start one with `carryon run -- AGENT`.")
        say("`carryon show` lists those of other folders, and those with no workspace.")
        return
    latest = found.conversations[:MOST_CONVERSATIONS]
    rows = [(each.id, moment(each.updated), each.title) for each in latest]
    say_table(("conversation", "last used", "about"), rows)
    if older := len(found.conversations) - len(latest):
        say(f"{older} more: `carryon show` lists them.")
    for pin in found.pins:
        say(f"Pinned in the latest one only: {one_line(pin)}")
    used = found.usage + found.fold_usage
    if used.unfolded > used.prompt:
        saved = used.unfolded - used.prompt
        share = f"{saved:,} of {used.unfolded:,} input tokens ({saved / used.unfolded:.0%})"
        say(f"\nSaved about {share} in {counted(used.calls, 'call')}.")
    elif used.calls:
        say(
            f"\nNothing saved yet: {counted(used.calls, 'call')} sent {used.prompt:,} input tokens."
        )


def status(store: StorePath = None, as_json: AsJson = False) -> None:
    """This folder's rules, its approvals as they stand today, and its latest conversations."""
    from carryon.runtime.status import status

    kept = choosing.open_store(store)
    found = status(kept, choosing.project(kept)[0])
    if as_json:
        say_json(found)
        return
    say(f"Project {found.workspace}")
    _say_settled(found)
    _say_conversations(found)


def pin(
    text: Annotated[str, typer.Argument(help="The words to keep.")],
    project: Annotated[
        bool,
        typer.Option("--project", help="Make it a rule for every conversation in this folder."),
    ] = False,
    conversation: ConversationId = None,
    withdraw: Withdraw = False,
    store: StorePath = None,
) -> None:
    """Keep some words in a conversation's view, from its next call on."""
    kept = choosing.open_store(store, may_create=project)
    if project:
        (caller, workspace), _ = choosing.project(kept, conversation)
        with choosing.context_of(workspace, store) as context:
            (context.unpin if withdraw else context.pin)(text, project=True, caller=caller)
        say(
            f"{'Rule withdrawn from' if withdraw else 'Now a rule for'} every conversation in {workspace}"
        )
        return
    found, _ = choosing.conversation(kept, conversation)
    with choosing.context_of(found.workspace, store) as context:
        steer = context.unpin if withdraw else context.pin
        steer(text, conversation=conversation or found.id, caller=found.caller)
    say(f"{'Pin withdrawn from' if withdraw else 'Pinned in'} {found.id}: {found.title}")
    if found.workspace and not withdraw:
        say("It holds in that conversation. With --project it would hold in later ones too.")


def approve(
    path: Annotated[str, typer.Argument(help="A file in the workspace.")],
    reason: Annotated[str, typer.Option(help="Why this version was chosen.")] = "",
    conversation: ConversationId = None,
    withdraw: Withdraw = False,
    store: StorePath = None,
) -> None:
    """Approve a file as it is now, and keep a copy. If it changes, the agent is told."""
    from carryon.runtime.overview import objects_in

    kept = choosing.open_store(store, may_create=True)
    (caller, workspace), found = choosing.project(kept, conversation)
    name, id = _name(path, workspace), conversation or (found.id if found else None)
    with choosing.context_of(workspace, store) as context:
        if withdraw:
            context.unapprove(name, conversation=id, caller=caller)
        else:
            context.approve(name, reason, conversation=id, caller=caller)
    say(f"{'Withdrew the approval of' if withdraw else 'Approved'} {name} in {workspace or id}")
    if not withdraw and objects_in(workspace).version(name) is None:
        say(
            "It can't be read within the workspace, so this is unverified: changes won't be noticed."
        )


def restore(
    path: Annotated[str, typer.Argument(help="An approved file.")], store: StorePath = None
) -> None:
    """Bring back the approved version of a file. The present one is kept beside it."""
    from carryon.runtime.restoring import restore

    kept = choosing.open_store(store)
    project, _ = choosing.project(kept)
    name = _name(path, project.workspace)
    restored = restore(kept, project, name)
    say(
        f"Restored the approved {name}."
        if restored.was_needed
        else f"{name} is as it was approved."
    )
    if restored.replaced:
        say(f"The version that it replaced is {restored.replaced.relative_to(project.workspace)}.")


def strike(
    what: Annotated[
        str,
        typer.Argument(
            help="A number from `carryon status`, or words of a carrier in `carryon show`."
        ),
    ],
    conversation: ConversationId = None,
    store: StorePath = None,
) -> None:
    """Undo a rule or an approval, or strike out a carrier that is wrong."""
    from carryon.runtime.overview import overview

    if not what.strip():
        raise ConversationError("give a number from `carryon status`, or words of a carrier")
    kept = choosing.open_store(store)
    if what.isdecimal():
        (caller, workspace), _ = choosing.project(kept, conversation)
        with choosing.context_of(workspace, store) as context:
            say(f"Struck out {context.strike(int(what), caller=caller)}")
        return
    found, tip = choosing.conversation(kept, conversation)
    carriers = overview(kept, found, tip).carriers
    matching = [c for c in carriers if c.key == what] or [c for c in carriers if what in c.summary]
    if len(matching) != 1:
        rows = "".join(f"\n  {c.key}  {c.summary}" for c in matching[: choosing.MOST_NAMED])
        raise ConversationError(f"{len(matching)} carriers of {found.id} have those words{rows}")
    with choosing.context_of(found.workspace, store) as context:
        context.strike(matching[0].key, conversation=conversation or found.id, caller=found.caller)
    say(f"Struck out of {found.id}: {matching[0].summary}")
