"""What a fold keeps: the three kinds of carrier, and the execution context.

A record's `key` says what it is about, so a later fold updates it in place under the next
version. Records are part of the store's format: a new field needs a default, and a
tag never changes.
"""

from collections import Counter, defaultdict
from typing import Any

from carryon.core.records.base import Outcome
from carryon.core.records.prose import Finding, Guide, Plan, Task, Tasks
from carryon.core.records.screen import Run
from carryon.core.records.told import (
    TOLD_AS,
    USERS,
    BriefLine,
    Duty,
    Insight,
    ModelRecord,
    Setup,
    Topic,
    Work,
)
from carryon.core.records.words import PLAN_MODE, Note, Words
from carryon.core.records.work import Command, File, Lookup, State

__all__ = [
    "PLAN_MODE",
    "ROUTINE_REPEATS",
    "TOLD_AS",
    "USERS",
    "BriefLine",
    "Claim",
    "Command",
    "Duty",
    "File",
    "Finding",
    "Guide",
    "Insight",
    "Lookup",
    "ModelRecord",
    "Note",
    "Outcome",
    "Plan",
    "Record",
    "Records",
    "Run",
    "Setup",
    "State",
    "Task",
    "Tasks",
    "Topic",
    "Words",
    "Work",
    "is_carrier",
]  # fmt: skip

Claim = ModelRecord | BriefLine | Finding | Command  # each is `about` some objects' versions
Record = (Claim | File | Lookup | State | Words | Tasks | Plan | Note | Guide) | Run


ROUTINE_REPEATS = 0.5  # of its wording; past this a remark is one of a series
MOST_WARM = 300  # records of one sort of routine work


def _routine(record: Record) -> str:
    """The sort of routine work that it is, if any. That never wins room once much has followed it."""
    match record:
        case File():
            return "changed" if record.change else "seen"
        case Guide() if not record.house:
            return "read"
        case Finding() if record.closing:
            return "replied"
        case Finding():
            return "repeated" if record.repeats > ROUTINE_REPEATS else "remarked"
        case BriefLine():
            return "dropped" if record.dropped else "briefed"
        case Command() if record.outcome != "failed":
            return "looked" if record.looks else "ran"
        case Run():
            return "acted"
    return ""


class Records(dict[str, Record]):
    """Records by key, the least lately edited first. Add to it only with `put`."""

    def __init__(self) -> None:
        self.counts: Counter[type] = Counter()
        self._warm: dict[tuple[type, str], dict[str, Any]] = defaultdict(dict)

    def put(self, record: Record) -> None:
        if old := self.pop(record.key, None):
            self._warm[type(old), _routine(old)].pop(old.key, None)
            self.counts[type(old)] -= 1
        self.counts[type(record)] += 1
        alike = self._warm[type(record), routine := _routine(record)]
        self[record.key] = alike[record.key] = record
        if routine and len(alike) > MOST_WARM:
            del alike[next(iter(alike))]

    def warm[R: Record](self, kind: type[R]) -> list[R]:
        """The records of one kind that a checkpoint chooses among. Cold ones are only counted."""
        return [r for (of, _), alike in self._warm.items() if of is kind for r in alike.values()]

    def copy(self) -> Records:
        other = Records()
        other.update(self)
        other.counts = self.counts.copy()
        other._warm.update({kind: records.copy() for kind, records in self._warm.items()})
        return other


def is_carrier(record: Record) -> bool:
    return record.kind != "execution context"
