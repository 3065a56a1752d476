"""What the agent said: its findings, plans and to-do lists. And the rules that it read."""

from msgspec import Struct

from carryon.core.records.base import About, Base


class Finding(Base, frozen=True, kw_only=True, tag="finding"):
    """Something that the agent said, with the line that supports it if there is one."""

    kind = "information product"
    claim: str
    closing: bool = False  # it ended a turn, so it is a conclusion or a proposal
    after_failure: bool = False  # a call had just failed
    edits: bool = False  # its step changed a file, so it says what that change was for
    repeats: float = 0.0  # the share of its wording that the remarks before it had
    source: str = ""
    source_step: int = 0
    quote: str = ""
    about: About = ()


class Task(Struct, frozen=True):
    id: str
    text: str
    status: str


class Tasks(Base, frozen=True, kw_only=True, tag="tasks"):
    tasks: tuple[Task, ...]


class Plan(Base, frozen=True, kw_only=True, tag="plan"):
    text: str
    approved: bool


class Guide(Base, frozen=True, kw_only=True, tag="guide"):
    """A short document that the agent read, or a project's house rules, as they were then."""

    path: str
    text: str
    house: bool = False
