"""A run of actions on a screen, as lines of a checkpoint."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from carryon.core.masking import MASK
from carryon.core.records import Run
from carryon.core.records.screen import BROWSER_BUTTONS, ENTRIES, Event, Page
from carryon.core.text import as_json, defuse, one_line, quoted

_OUTCOMES = {
    "failed": "the call failed",
    "refused": "refused, did not run",
    "unfinished": "no end seen",
    "running": "no end seen",
}
_PLAIN = {"switched": "changed tabs", "closed": "closed the browser"}
_ROUTINE = ("clicked", "scrolled", "dragged", "switched", "went")
_MOVING_KEYS = {"tab", "shift+tab", "up", "down", "left", "right", "home", "end", "ctrl+a"}


def site_of(page: Page) -> str:
    try:
        parts = urlsplit(page.url)
    except ValueError:
        return ""
    return f"{parts.scheme}://{parts.netloc}" if parts.netloc else ""


def _string(text: str) -> str:
    """In quotation marks that the text can't close, and on one line."""
    return " ".join(as_json(defuse(text)).splitlines())


def _page(page: Page, site: str, quotes: bool) -> str:
    is_on_site = site and page.url.startswith(f"{site}/")
    url = page.url.removeprefix(site) if is_on_site else page.url
    url = url.replace(" ", "%20")
    return f"{url} {_string(page.title)}" if quotes and page.title else url


def _action(event: Event) -> str:
    match event.verb:
        case "typed" | "chose" | "uploaded":
            what = f"{MASK} (#{event.step})" if event.text == MASK else _string(event.text)
            words = [event.verb, what, f"in {_string(event.target)}" if event.target else ""]
        case "went":
            is_step = event.text in BROWSER_BUTTONS
            words = ["went" if is_step else "went to", one_line(event.text)]
        case "answered":
            words = [f"{event.text}ed a dialog"]
        case "pressed" | "opened":
            words = [event.verb, one_line(event.text)]
        case _:
            words = [_PLAIN.get(event.verb, event.verb), event.target and _string(event.target)]
    if event.times > 1:
        words.append(f"{event.times} times")
    if event.outcome in _OUTCOMES:
        words.append(f"({_OUTCOMES[event.outcome]})")
    return " ".join(filter(None, words))


def _is_routine(event: Event) -> bool:
    is_moving = event.verb == "pressed" and event.text.lower() in _MOVING_KEYS
    return (is_moving or event.verb in _ROUTINE) and not event.target and event.outcome == "ran"


def _in_brief(events: Sequence[Event]) -> list[Event]:
    """From the page on which something was first entered, less what only moved about."""
    first = next((at for at, event in enumerate(events) if event.verb in ENTRIES), 0)
    arrival = max((at for at in range(first) if events[at].verb == "page"), default=0)
    kept = []
    for at, event in enumerate(events):
        is_way_there = at < arrival and (event.verb == "page" or event.verb in _ROUTINE)
        sends = at > first and events[at + 1 : at + 2] and events[at + 1].verb == "page"
        if sends or not (is_way_there or (_is_routine(event) and not _names_a_place(events, at))):
            kept.append(event)
    return kept or list(events)


def _names_a_place(events: Sequence[Event], at: int) -> bool:
    """An address that the agent asked for is all that is known, unless a result then gave one."""
    return events[at].verb == "went" and not any(e.verb == "page" for e in events[at + 1 : at + 2])


def lines(run: Run, whole: bool = True, site: str = "", quotes: bool = True) -> list[str]:
    """Addresses on `site` are given as paths. Without `quotes`, no words of a page's are shown."""
    events = list(run.events) if whole else _in_brief(run.events)
    first, last = run.steps[0], max((event.step for event in events), default=0)
    span = f"#{first}-{last}" if last > first else f"#{first}"
    has_start = run.start and events and events[0].verb not in ("page", "went")
    start = f" on {_page(run.start, site, quotes)}" if run.start and has_start else ""
    written, line = [], f"{span}{start}:"
    for at, event in enumerate(events):
        if event.verb == "shown":
            if quotes:
                written += [f"{line.rstrip(',')} and saw:"] if line else []
                written += quoted(event.text)
                line = ""
            continue
        line = line or f"#{event.step}:"
        if event.page:
            arrow = "on" if at == 0 else "→"
            line = f"{line.rstrip(',')} {arrow} {_page(event.page, site, quotes)},"
        else:
            line += f" {_action(event)},"
    return [*written, line.rstrip(",:")] if line else written
