"""What a tool call did, whichever agent made it."""

from typing import Literal

from msgspec import Struct

from carryon.core.records import Outcome, Task


class Ending(Struct, frozen=True):
    """How a call ended, and its output without the client's wrapper."""

    output: str
    outcome: Outcome
    code: int | None = None
    job: str = ""


class Saw(Struct, frozen=True):
    """A file was read. `lines` holds those whose numbers are known."""

    path: str
    lines: tuple[tuple[int, str], ...] = ()
    searched: bool = False  # only the lines that matched a search


class Changed(Struct, frozen=True):
    path: str
    how: Literal["wrote", "edited", "changed", "deleted"]
    text: str | None = None  # the whole new content, where known
    hunks: tuple[tuple[str, str], ...] = ()  # old and new text
    whole_lines: bool = False  # a patch's are; a replacement may start and end within a line


class Ran(Struct, frozen=True):
    command: str
    output: str
    outcome: Outcome
    code: int | None = None
    looks: bool = False
    folder: str = ""
    purpose: str = ""
    job: str = ""  # the id under which it goes on running


class Polled(Struct, frozen=True):
    """News of a background job or a sub-agent."""

    job: str
    output: str
    outcome: Outcome
    code: int | None = None


class Used(Struct, frozen=True):
    topic: Literal["search", "page", "report", "tool"]
    subject: str
    output: str
    outcome: Outcome
    job: str = ""


class Moved(Struct, frozen=True):
    topic: str
    text: str


class Listed(Struct, frozen=True):
    tasks: tuple[Task, ...]
    whole: bool


class Planned(Struct, frozen=True):
    text: str
    approved: bool


class Answered(Struct, frozen=True):
    """The user's words, relayed by one of the client's own tools."""

    text: str
    via: str
    prompt: str = ""


type Effect = Saw | Changed | Ran | Polled | Used | Moved | Listed | Planned | Answered
