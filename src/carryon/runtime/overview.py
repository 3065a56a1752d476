"""What the store holds of one conversation: its carriers as they stand today, and its folds."""

from contextlib import closing
from pathlib import Path

from msgspec import Struct

from carryon.calls.tools import Tools
from carryon.checkpoint.describe import Describer
from carryon.core.entries import Fold
from carryon.core.masking import mask
from carryon.core.records import (
    BriefLine,
    Claim,
    Command,
    File,
    Finding,
    Lookup,
    ModelRecord,
    Record,
    State,
    is_carrier,
)
from carryon.core.steps import ID_LENGTH
from carryon.core.transcript import transcript
from carryon.core.usage import Usage
from carryon.runtime.noticing import Noticing
from carryon.runtime.projects import Projects
from carryon.runtime.session import Session
from carryon.runtime.stored import stored_session
from carryon.runtime.traffic import Traffic
from carryon.store.store import Conversation, Store
from carryon.workspace import notices
from carryon.workspace.disk import Folder
from carryon.workspace.objects import Objects

SUBJECT = 60  # characters


class Carrier(Struct, frozen=True):
    key: str
    kind: str
    version: int
    status: str
    steps: tuple[int, ...]
    summary: str
    subject: str  # the start of its path, command or claim


class FoldSummary(Struct, frozen=True):
    checkpoint: str
    step: int
    at: float
    tokens_before: int
    tokens_after: int
    added: list[str]  # keys of records
    updated: list[str]
    text: str
    tail: int  # the first step that stayed whole


class Overview(Struct, frozen=True):
    conversation: Conversation
    steps: int
    usage: Usage  # as reported for the agent's calls
    fold_usage: Usage
    pins: list[str]
    approvals: list[str]
    stale: list[str]  # files that changed after the user spoke of them
    carriers: list[Carrier]
    folds: list[FoldSummary]


def _status(record: Record, describer: Describer) -> str:
    if isinstance(record, File):
        if describer.is_approved(record.path):
            return "approved"
        holds = describer.ledger.holds(record.path, record.step)
        return "unverified" if holds is None else "current" if holds else "stale"
    if isinstance(record, Claim) and describer.stale_paths(record):
        return "stale"
    if isinstance(record, Command | Lookup):
        return record.outcome
    if isinstance(record, ModelRecord):
        return "closed" if record.closed else "supported"
    if isinstance(record, BriefLine) and record.dropped:
        return "closed"
    if isinstance(record, State):
        return "ended" if record.ended else "unverified"
    return "supported" if isinstance(record, Finding) and record.quote else "unverified"


def _subject(record: Record) -> str:
    fields = (getattr(record, name, "") for name in ("path", "command", "claim", "subject", "text"))
    return " ".join(next(filter(None, fields), "").split())[:SUBJECT]


def _summary(fold: Fold, step: int, hash: str) -> FoldSummary:
    return FoldSummary(
        checkpoint=hash[:ID_LENGTH],
        step=step,
        at=fold.at,
        tokens_before=fold.before,
        tokens_after=fold.after,
        added=[edit.key for edit in fold.edits if edit.version == 1],
        updated=[edit.key for edit in fold.edits if edit.version > 1],
        text=fold.checkpoint,
        tail=fold.start,
    )


def objects_in(workspace: str) -> Objects:
    """A stored conversation's files. Its folder may be gone, or on another machine."""
    is_here = workspace and Path(workspace).is_dir()
    return Objects(Folder(Path(workspace)) if is_here else None, None)


def _today(store: Store, conversation: Conversation, tip: str) -> tuple[Session, str]:
    """A stored branch after a look at today's files, and the notice that its next view would get."""
    session, objects = stored_session(store, conversation, tip), objects_in(conversation.workspace)
    noticing = Noticing(
        objects, Tools({}), Projects(Traffic(store), objects, conversation.workspace)
    )
    return session, noticing.news(session)


def present_view(store: Store, conversation: Conversation, tip: str) -> str:
    """A view as text. Steps are shown as they were archived, whatever a client has cleared since."""
    session, pending = _today(store, conversation, tip)
    fold, steps, lines = session.lineage.fold, session.steps, []
    for step in steps[: session.head] if fold else ():
        lines += transcript(step)
    lines += [fold.checkpoint] if fold else []
    told = list(session.lineage.notices)
    for step in steps[fold.start - 1 :] if fold else steps:
        while told and told[0][0] < step.number:
            lines.append(told.pop(0)[1].text)
        lines += transcript(step)
    lines += [notice.text for _, notice in told]
    return mask("\n".join([*lines, pending]).rstrip())


def overview(store: Store, conversation: Conversation, tip: str) -> Overview:
    session, _ = _today(store, conversation, tip)
    lineage, branch = session.lineage, session.branch(tip)
    folds = [
        _summary(entry, number, branch[number - 1])
        for number, entry in session.entries(tip)
        if isinstance(entry, Fold)
    ]
    ledger = lineage.ledger
    describer = Describer(lineage.records, lineage, conversation.workspace)
    carriers = [
        Carrier(
            r.key,
            r.kind,
            r.version,
            _status(r, describer),
            r.steps,
            describer.lines(r, 0)[0],
            _subject(r),
        )
        for r in reversed(lineage.records.values())
        if is_carrier(r)
    ]
    stale = {path: notices.outdated_words(path, ledger) for path in ledger.spoken}
    return Overview(
        conversation=conversation,
        steps=len(session.steps),
        usage=store.usage(conversation.id),
        fold_usage=store.usage(conversation.id, folding=True),
        pins=list(lineage.pins),
        approvals=[
            notices.approval_line(approval, ledger) for approval in lineage.approvals.values()
        ],
        stale=[
            f"{path} stale: changed since {notices.cite(steps)}"
            for path, steps in stale.items()
            if steps
        ],
        carriers=carriers,
        folds=folds,
    )


def only_overview(location: str) -> Overview | None:
    """The overview of a store that was made for one conversation; None before its first reply."""
    store = Store(location)
    with closing(store.database):
        return next((overview(store, c, c.tip) for c in store.conversations()), None)
