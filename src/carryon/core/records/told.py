"""What a model wrote for a fold: a fold model, or the agent's own in a brief."""

from typing import Literal

from carryon.core.records.base import About, Base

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


class Insight(Told, frozen=True, kw_only=True, tag="insight"):
    kind = "information product"


class Work(Told, frozen=True, kw_only=True, tag="work"):
    kind = "external object"


class Setup(Told, frozen=True, kw_only=True, tag="setup"):
    kind = "situated state"


class Duty(Told, frozen=True, kw_only=True, tag="duty"):
    """A rule, or work that is still to do."""


type BriefTopic = Literal["state", "decided", "ruled out", "outdated", "next"]
PASSING = ("state", "next")  # each brief replaces these lines; the others last until it drops them


class BriefLine(Base, frozen=True, kw_only=True, tag="brief"):
    """One line of a brief. Its names were found in what the agent had in view."""

    kind = "information product"
    topic: BriefTopic
    text: str
    written: int  # the newest step that the agent had seen
    about: About = ()
    unseen: tuple[str, ...] = ()  # its numbers that were not found there
    dropped: bool = False

    @property
    def id(self) -> str:
        return self.key.removeprefix("brief:")


TOLD_AS: dict[str, type[Insight | Work | Setup | Duty]] = {
    **dict.fromkeys(("finding", "decision", "approval"), Insight),
    "object": Work,
    "state": Setup,
    **dict.fromkeys(("rule", "request", "obligation", "next"), Duty),
}
ModelRecord = Insight | Work | Setup | Duty
