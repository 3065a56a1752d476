"""What the store holds of one conversation: its carriers as they stand today, and its folds."""

import time
from contextlib import closing
from pathlib import Path

from msgspec import Struct, structs

from carryon.checkpoint.describe import Describer
from carryon.core.entries import Fold, Look, Sighting
from carryon.core.lineage import Lineage
from carryon.core.records import (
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
from carryon.runtime.journal import Journal
from carryon.store.store import Conversation, Store, Usage
from carryon.workspace import notices, watch
from carryon.workspace.disk import Folder
from carryon.workspace.objects import Objects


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
        holds = describer.ledger.holds(record.path, record.step)
        return "unverified" if holds is None else "current" if holds else "stale"
    if isinstance(record, Finding | Command | ModelRecord) and describer.stale_paths(record):
        return "stale"
    if isinstance(record, Command | Lookup):
        return record.outcome
    if isinstance(record, ModelRecord):
        return "closed" if record.closed else "supported"
    if isinstance(record, State):
        return "ended" if record.ended else "unverified"
    return "supported" if isinstance(record, Finding) and record.quote else "unverified"


def _subject(record: Record) -> str:
    fields = (getattr(record, name, "") for name in ("path", "command", "claim", "subject", "text"))
    return " ".join(next(filter(None, fields), "").split())[:60]


def _check_today(lineage: Lineage, workspace: str, steps: int) -> None:
    now, known = time.time(), lineage.ledger.current
    folder = Folder(Path(workspace)) if workspace and Path(workspace).is_dir() else None
    versions = watch.versions_now(lineage, Objects(folder, None))
    changed = (
        Sighting(p, v, steps + 1, now, "other") for p, v in versions.items() if v != known.get(p)
    )
    lineage.add(steps, Look(at=now, sightings=tuple(changed)))


def overview(store: Store, conversation: Conversation, tip: str) -> Overview:
    journal, lineage, folds = Journal(structs.replace(conversation, revision=0)), Lineage(), []
    journal.pull(store)
    branch = journal.branch(tip)
    for number, entry in journal.along(branch):
        lineage.add(number, entry)
        if isinstance(entry, Fold):
            added = [edit.key for edit in entry.edits if edit.version == 1]
            updated = [edit.key for edit in entry.edits if edit.version > 1]
            id = branch[number - 1][:ID_LENGTH]
            folds.append(
                FoldSummary(
                    id,
                    number,
                    entry.at,
                    entry.before,
                    entry.after,
                    added,
                    updated,
                    entry.checkpoint,
                    entry.start,
                )
            )
    _check_today(lineage, conversation.workspace, len(branch))
    ledger = lineage.ledger
    describer = Describer(lineage.records, ledger, conversation.workspace)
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
        steps=len(branch),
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
