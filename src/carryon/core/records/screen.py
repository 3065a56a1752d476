"""What the agent did on a screen, and what the results showed of it."""

from typing import Literal

from msgspec import Struct

from carryon.core.records.base import Base, Outcome

type Verb = Literal[
    "clicked",
    "scrolled",
    "dragged",
    "typed",
    "chose",  # an option of a list
    "pressed",
    "uploaded",
    "answered",  # a dialog
    "went",  # to an address, or back or forward
    "opened",  # an app
    "switched",  # tabs
    "closed",  # the browser
    "page",  # not an action: a result showed another page
    "shown",  # nor this: a result had a message
]
ENTRIES = ("typed", "chose", "uploaded")
POINTING = ("clicked", "scrolled", "dragged")
BROWSER_BUTTONS = ("back", "forward", "reload")  # where one "went", if not to an address


class Page(Struct, frozen=True, omit_defaults=True):
    url: str
    title: str = ""


class Event(Struct, frozen=True, omit_defaults=True):
    verb: Verb
    text: str = ""
    target: str = ""  # the agent's own name for what it acted on
    page: Page | None = None
    step: int = 0
    times: int = 1
    outcome: Outcome = "ran"  # of its call


class Run(Base, frozen=True, kw_only=True, tag="run"):
    """Actions in a row, up to where what was entered in them leaves its page."""

    kind = "situated state"
    events: tuple[Event, ...] = ()
    start: Page | None = None  # None wherever no result has told
    end: Page | None = None
    password_at: int = 0  # the last step that spoke of a password, unless a form was sent since

    @property
    def subject(self) -> str:
        done = (f"{event.verb} {event.text}".strip() for event in self.events if not event.page)
        return f"On a screen: {', '.join(done)}"
