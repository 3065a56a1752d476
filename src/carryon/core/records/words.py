"""What the user and the client said."""

from typing import Literal

from carryon.core.records.base import Base


class Words(Base, frozen=True, kw_only=True, tag="words"):
    text: str
    answered: bool = False
    prompt: str = ""  # the question or proposal that they answer
    prompt_step: int = 0
    via: str = ""  # how they arrived, if not as a message
    unsure: bool = False  # a tool or the client could have written them too
    interrupted: bool = False  # the user stopped the turn that they began
    answered_at: int = 0

    @property
    def is_open(self) -> bool:
        return not (self.answered or self.interrupted)

    @property
    def status(self) -> str:
        if self.interrupted:
            return "interrupted"
        return "answered" if self.answered else "OPEN"


# The keys of the notes of which there is only ever one.
PLAN_MODE = "note:plan mode"  # what the agent may change
SUMMARY = "note:summary"  # the client's own summary of a history that it cut
SETTINGS = "note:settings"  # a system message's other fields, as JSON

type NoteTopic = Literal["", "summary", "skill", "prompt", "mode", "settings", "output"]


class Note(Base, frozen=True, kw_only=True, tag="note"):
    """The latest text on one topic from the client or the system."""

    text: str
    topic: NoteTopic = ""
    name: str = ""  # of a skill, or of the command that a prompt stands for
    system: bool = False  # it came in the system's role
    unsure: bool = False  # it came at the end of a tool's result
