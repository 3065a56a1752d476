"""What is stored under a step. Entries are part of the store's format: new fields need defaults.

Only folds and notices add text to a view, and both are made as a view is served. A pin or an
approval waits until a notice delivers it. So every view-changing entry at a step has been served,
and a reply can be bound to its parent's entries by counting them.
"""

from typing import Literal

from msgspec import Struct

from carryon.core.records import Record

MISSING = "missing"  # the version of an object that doesn't exist
type Version = str | None  # None: it could not be checked
type Hand = Literal["", "agent", "command", "other"]  # who made a change, where known


class Base(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="type"):
    at: float


class Fold(Base, frozen=True, kw_only=True, tag="fold"):
    checkpoint: str
    edits: tuple[Record, ...]
    through: int  # the newest step that it saw
    start: int  # the first step of the live tail
    quoted: int  # steps from here up to `start` are quoted in the checkpoint
    wire: str
    tokens: int  # of the checkpoint
    before: int  # tokens of checkpoint and tail, before and after
    after: int
    images: bool = True  # whether the quoted steps' images are sent
    scanned: int = 0  # the newest step that a fold model had scanned
    growth: float = 1.0  # of the budget, where the agent kept re-reading
    vouched: tuple[str, ...] = ()  # objects that the checkpoint's findings and results rest on


class Sighting(Struct, frozen=True, omit_defaults=True):
    """An object was first seen at this version."""

    path: str
    version: Version
    since: int  # the first step that saw it so
    at: float
    by: Hand = ""
    expected: bool = False  # the call that ran just before wrote it, or named it


class Look(Base, frozen=True, kw_only=True, tag="look"):
    """What the runtime found when it checked the objects, on serving a view."""

    known: tuple[int, ...] = ()  # steps that directly continued a served view
    sightings: tuple[Sighting, ...] = ()
    touched: tuple[str, ...] = ()  # read or written by the newest reply
    named: tuple[str, ...] = ()  # in its prose or its commands
    spoken: tuple[tuple[int, tuple[str, ...]], ...] = ()  # user steps, and what each is bound to


class Notice(Base, frozen=True, kw_only=True, tag="notice"):
    text: str
    wire: str


class _Steering(Base, frozen=True, kw_only=True):
    withdrawn: bool = False
    project: bool = False  # it belongs to the workspace, and a conversation only has a copy
    said: str = ""  # the user's typed words, where the agent recorded it from them


class Pin(_Steering, frozen=True, kw_only=True, tag="pin"):
    text: str


class Approval(_Steering, frozen=True, kw_only=True, tag="approval"):
    path: str
    version: Version = None
    reason: str = ""


class Strike(_Steering, frozen=True, kw_only=True, tag="strike"):
    """The user found a record wrong."""

    key: str
    summary: str


Steering = Pin | Approval | Strike
Entry = Fold | Look | Notice | Pin | Approval | Strike
