"""What a fold keeps: the three kinds of carrier, and the execution context.

A record's `key` says what it is about, so a later fold updates it in place under the next
version. Records are part of the store's format: a new field needs a default.
"""

from collections import Counter, defaultdict
from typing import Any, ClassVar, Literal

from msgspec import Struct

type Kind = Literal["external object", "information product", "situated state", "execution context"]
type Outcome = Literal["works", "ran", "failed", "unfinished", "running", "refused"]
type About = tuple[tuple[str, int], ...]  # objects, each with the step whose version of it is meant


class Base(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag=str.lower):
    kind: ClassVar[Kind] = "execution context"
    key: str
    steps: tuple[int, ...]  # its sources: the first, and the latest few
    version: int = 1

    @property
    def step(self) -> int:
        return self.steps[-1]


class File(Base, frozen=True, kw_only=True):
    kind = "external object"
    path: str
    change: Literal["", "wrote", "edited", "changed", "made", "deleted"] = ""
    changed_at: int = 0
    remark: str = ""  # what the agent said as it changed the file
    warnings: tuple[str, ...] = ()  # lines of it that warn the reader


class Finding(Base, frozen=True, kw_only=True):
    """Something that the agent said, with the line that supports it if there is one."""

    kind = "information product"
    claim: str
    closing: bool = False  # it ended a turn, so it is a conclusion or a proposal
    caution: str = ""  # the part of it that warns
    source: str = ""
    source_step: int = 0
    quote: str = ""
    about: About = ()


class Command(Base, frozen=True, kw_only=True):
    kind = "information product"
    command: str  # word for word, unless it is a script
    outcome: Outcome
    code: int | None = None
    script: bool = False
    looks: bool = False  # it only reads
    checks: bool = False  # it tests or builds, so its result rests on any file
    folder: str = ""
    quote: str = ""
    tries: int = 1  # in a row, with this outcome and, if it failed, this error
    failure: str = ""  # the error that it had before it last got through
    fixed_by: tuple[str, ...] = ()
    about: About = ()


class Lookup(Base, frozen=True, kw_only=True):
    """A search, a page, a sub-agent's report, or the use of any other tool."""

    kind = "information product"
    topic: Literal["search", "page", "report", "tool"]
    subject: str
    outcome: Outcome
    quote: str = ""
    tries: int = 1


class State(Base, frozen=True, kw_only=True):
    kind = "situated state"
    text: str
    ended: bool = False
    of: str = ""  # for a job, the key of the record that started it


class Words(Base, frozen=True, kw_only=True):
    text: str
    answered: bool = False
    prompt: str = ""  # the question or proposal that they answer
    prompt_step: int = 0
    via: str = ""  # how they arrived, if not as a message


class Task(Struct, frozen=True):
    id: str
    text: str
    status: str


class Tasks(Base, frozen=True, kw_only=True):
    tasks: tuple[Task, ...]


class Plan(Base, frozen=True, kw_only=True):
    text: str
    approved: bool


PLAN_MODE = "note:plan mode"  # the key of the note that says what the agent may change


class Note(Base, frozen=True, kw_only=True):
    """The latest text on one topic from the client or the system."""

    text: str


Topic = Literal[
    "finding", "decision", "approval", "object", "state", "rule", "request", "obligation", "next"
]
USERS = ("rule", "request", "approval")  # the topics that only the user can give or withdraw


class Told(Base, frozen=True, kw_only=True):
    """What a fold model wrote, with the passage that code found in the steps that it cited."""

    topic: Topic
    text: str
    quote: str
    quote_step: int
    voice: str  # of the quotation
    about: About = ()
    closed: str = ""  # the step and the reason, once it no longer applies

    @property
    def id(self) -> str:
        return self.key.removeprefix("told:")


class Insight(Told, frozen=True, kw_only=True):
    kind = "information product"


class Work(Told, frozen=True, kw_only=True):
    kind = "external object"


class Setup(Told, frozen=True, kw_only=True):
    kind = "situated state"


class Duty(Told, frozen=True, kw_only=True):
    """A rule, or work that is still to do."""


TOLD_AS: dict[str, type[Insight | Work | Setup | Duty]] = {
    **dict.fromkeys(("finding", "decision", "approval"), Insight),
    "object": Work,
    "state": Setup,
    **dict.fromkeys(("rule", "request", "obligation", "next"), Duty),
}
Proposal = Insight | Work | Setup | Duty
Record = Proposal | File | Finding | Command | Lookup | State | Words | Tasks | Plan | Note


MOST_WARM = 300  # records of one sort of routine work


def _routine(record: Record) -> str:
    """The sort of routine work that it is, if any. That never wins room once much has followed it."""
    match record:
        case File() if not record.warnings:
            return "changed" if record.change else "seen"
        case Finding() if not (record.closing or record.caution):
            return "remarked"
        case Command() if record.outcome != "failed":
            return "looked" if record.looks else "ran"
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
