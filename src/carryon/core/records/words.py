"""What the user and the client said."""

from carryon.core.records.base import Base


class Words(Base, frozen=True, kw_only=True, tag="words"):
    section = "words"
    text: str
    answered: bool = False
    prompt: str = ""  # the question or proposal that they answer
    prompt_step: int = 0
    via: str = ""  # how they arrived, if not as a message


PLAN_MODE = "note:plan mode"  # the key of the note that says what the agent may change


class Note(Base, frozen=True, kw_only=True, tag="note"):
    """The latest text on one topic from the client or the system."""

    section = "note"
    text: str
