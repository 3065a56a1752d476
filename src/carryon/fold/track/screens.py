"""Tracks work on a screen: runs of actions, the page, the app and the last screenshot."""

from itertools import count, dropwhile

from msgspec import structs

from carryon.calls.effects import Moved, OnScreen, Used
from carryon.core.masking import MASK, mask, mask_start
from carryon.core.records import Run, Words
from carryon.core.records.screen import BROWSER_BUTTONS, ENTRIES, POINTING, Event, Page
from carryon.core.steps import Step
from carryon.core.text import clip, one_line
from carryon.fold.track import lookups, passwords, states
from carryon.fold.track.tracking import Evidence, Tracking

MOST_EVENTS = 16  # past these, the next call starts a new run
LONGEST_TEXT, LONGEST_NAME, LONGEST_URL = 300, 80, 200  # characters
SHORTEST_ECHO = 4  # characters; a shorter secret would be found in other words
_STAYING = ("typed", "chose", "uploaded", "scrolled")  # these seldom lead to another page
_SENDING_KEYS = ("enter", "return")


def _line(text: str, limit: int) -> str:
    return one_line(mask_start(text, limit), limit)


def _is_sent(run: Run) -> bool:
    """Whether something was entered, and another page has come up since."""
    verbs = dropwhile(lambda verb: verb not in ENTRIES, (event.verb for event in run.events))
    return "page" in verbs


def _run(tracking: Tracking, screen: OnScreen, at: int) -> Run:
    """The run that this call belongs to. A look at what a form led to is still part of its run."""
    last = tracking.run
    has_room = last and len(last.events) < MOST_EVENTS and tracking.spoke_at <= last.step
    if last and has_room and not (screen.events and _is_sent(last)):
        return last
    keys = (f"run:{at}:{n}" for n in count(1))
    return Run(
        key=next(key for key in keys if key not in tracking.draft.records),
        steps=(at,),
        start=last.end if last else None,
        end=last.end if last else None,
        password_at=last.password_at if last else 0,
    )


def _with(events: list[Event], new: Event) -> list[Event]:
    """Clicks, scrolls and keys are counted, and a message that stays on a page is kept once."""
    if new.verb == "shown":
        is_old = any(event.verb == "shown" and event.text == new.text for event in events)
        return events if is_old else [*events, new]
    for at in reversed(range(len(events))):
        old = events[at]
        if structs.replace(old, step=new.step, times=1) == new and new.verb not in ENTRIES:
            return [*events[:at], structs.replace(new, times=old.times + 1), *events[at + 1 :]]
        if any(each.verb not in POINTING or each.target for each in (old, new)):
            break
    return [*events, new]


def without_secrets(tracking: Tracking, text: str) -> str:
    """A result or the agent's prose may repeat a password that this step typed."""
    for secret in tracking.secrets:
        if len(secret) >= SHORTEST_ECHO:
            text = text.replace(secret, MASK)
    return text


def _actions(tracking: Tracking, run: Run, screen: OnScreen, step: Step) -> tuple[list[Event], int]:
    """A call's actions as they are kept, and the step that last spoke of a password."""
    at, kept = step.number, []
    password_at = at if passwords.is_spoken_of(step.prose) else run.password_at
    for event in screen.events:
        is_expected = bool(password_at) and at - password_at <= passwords.REACH
        said = (words.text for words in tracking.draft.records.warm(Words))
        text = clip(mask(event.text), LONGEST_TEXT, at)
        if passwords.is_secret(event, screen.code, run.end, is_expected, said):
            tracking.secrets += event.text.split()
            text = MASK
        if passwords.is_spoken_of(event.target) and event.verb == "clicked":
            password_at = at
        elif event.verb == "pressed" and event.text.lower() in _SENDING_KEYS and at > password_at:
            password_at = 0
        target = _line(without_secrets(tracking, event.target), LONGEST_NAME)
        kept.append(Event(event.verb, text, target, step=at))
    return kept, password_at


def _page(tracking: Tracking, shown: Page | None, last: Page | None) -> Page | None:
    if not shown:
        return None
    url = _line(without_secrets(tracking, shown.url), LONGEST_URL)
    # Behind a dialog a page has no title.
    is_same = last and last.url == url and not shown.title
    return last if is_same else Page(url, _line(shown.title, LONGEST_NAME))


def _states(
    tracking: Tracking, done: list[Event], page: Page | None, lost: Page | None, at: int
) -> None:
    """`lost` is the page that the browser was on, if it may have left it for one that isn't known."""
    moves = {}
    if lost:
        moves["page"] = f"Browser was at {lost.url}, until an action whose result named no page"
    for event in done:
        if event.verb == "opened":
            moves["app"] = f"You last opened: {one_line(event.text)}"
        elif event.verb == "went" and event.text not in BROWSER_BUTTONS:
            moves["page"] = f"You last sent the browser to {one_line(event.text)}"
        elif event.verb == "closed":
            moves["page"] = "You closed the browser"
    if page:
        moves["page"] = f"Browser at {page.url}"
    for topic, text in moves.items():
        states.moved(tracking, Moved(topic, text), at)


def is_sent_apart(tracking: Tracking, step: Step) -> bool:
    """Whether a step only brings a call's screenshot. In Chat, a result can't hold one itself.

    A caption is in the user's role, so it is kept as the user's words until it is seen to repeat.
    """
    if not (step.role == "user" and step.media and 0 < tracking.unpictured_at == step.number - 1):
        return False
    said = (tracking.draft.get(key, Words) for key in tracking.unanswered)
    return not step.typed or any(words and words.text == step.typed for words in said)


def acted(tracking: Tracking, use: Used, screen: OnScreen, step: Step, given: str) -> None:
    at, run = step.number, _run(tracking, screen, step.number)
    actions, password_at = _actions(tracking, run, screen, step)
    went_through = use.outcome in ("works", "ran")
    new = actions if went_through else [structs.replace(a, outcome=use.outcome) for a in actions]
    page = _page(tracking, screen.page, run.end)
    if page and page != run.end:
        new = [*new, Event("page", page=page, step=at)]
        password_at = at if password_at == at else 0
    messages = screen.messages
    if use.outcome == "failed" and not screen.has_content:
        messages = (use.output,)
    for message in filter(None, messages):
        new = [
            *new,
            Event("shown", _line(without_secrets(tracking, message), LONGEST_TEXT), step=at),
        ]

    may_leave = any(action.verb not in _STAYING or "\n" in action.text for action in actions)
    lost = run.end if may_leave and not page and use.outcome not in ("failed", "refused") else None
    events = list(run.events)
    for event in new:
        events = _with(events, event)
    if events or password_at != run.password_at:
        end = None if lost else page or run.end
        tracking.draft.put(
            structs.replace(
                run, steps=(at,), events=tuple(events), end=end, password_at=password_at
            )
        )
        tracking.run = tracking.draft.get(run.key, Run)

    _states(tracking, actions if went_through else [], page, lost, at)
    if screen.has_picture:
        states.moved(tracking, Moved("screen", "Your last screenshot"), at)
    else:
        tracking.unpictured_at = at
    output = without_secrets(tracking, use.output)
    if screen.has_content:
        where = page or run.end
        subject = f"{use.subject} on {where.url}" if where and use.topic == "tool" else use.subject
        lookups.used(tracking, structs.replace(use, subject=subject, output=output), at, given)
    elif output:
        tracking.evidence.append(Evidence(at, "the screen", output, given))
