"""What the agent's calls did: files, commands, other tools, and the state that they left."""

from typing import Literal

from carryon.core.records.base import About, Base, Outcome


class File(Base, frozen=True, kw_only=True, tag="file"):
    section = "file"
    kind = "external object"
    path: str
    change: Literal["", "wrote", "edited", "changed", "made", "deleted"] = ""
    changed_at: int = 0
    remark: str = ""  # what the agent said as it changed the file
    warnings: tuple[str, ...] = ()  # lines of it that warn the reader


class Command(Base, frozen=True, kw_only=True, tag="command"):
    section = "command"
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


class Lookup(Base, frozen=True, kw_only=True, tag="lookup"):
    """A search, a page, a sub-agent's report, or the use of any other tool."""

    section = "lookup"
    kind = "information product"
    topic: Literal["search", "page", "report", "tool"]
    subject: str
    outcome: Outcome
    quote: str = ""
    tries: int = 1


class State(Base, frozen=True, kw_only=True, tag="state"):
    section = "state"
    kind = "situated state"
    text: str
    ended: bool = False
    of: str = ""  # for a job, the key of the record that started it
