"""A run of actions on a screen, as lines of a checkpoint."""

from urllib.parse import urlsplit

from msgspec import structs

from carryon.core.masking import MASK
from carryon.core.records import Run
from carryon.core.records.screen import BROWSER_BUTTONS, ENTRIES, POINTING, Event, Page
from carryon.core.text import as_json, defuse, one_line, quoted

_OUTCOMES = {
    "failed": "the call failed",
    "refused": "refused, did not run",
    "unfinished": "no end seen",
    "running": "no end seen",
}
_PLAIN = {"switched": "changed tabs", "closed": "closed the browser"}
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
    return (is_moving or event.verb in POINTING) and not event.target and event.outcome == "ran"


def _in_brief(run: Run) -> Run:
    """From the page on which something was first entered, less what only moved about on it."""
    events = run.events
    first = next((at for at, event in enumerate(events) if event.verb in ENTRIES), None)
    if first is None:
        return run
    start, skipped = run.start, 0
    for at, event in enumerate(events[:first], 1):
        if event.verb == "shown":  # a message is kept, and so is the way on from it
            break
        if event.page:
            start, skipped = event.page, at
    # The last click may be the one that sent the form.
    last = max(at for at, event in enumerate(events) if event.verb not in ("page", "shown"))
    kept = [
        event
        for at, event in enumerate(events[skipped:], skipped)
        if at == last or not _is_routine(event)
    ]
    return structs.replace(run, start=start, events=tuple(kept))


def lines(run: Run, whole: bool = True, site: str = "", quotes: bool = True) -> list[str]:
    """Addresses on `site` are given as paths. Without `quotes`, no words of a page's are shown."""
    first, last = run.steps[0], max((event.step for event in run.events), default=0)
    run = run if whole else _in_brief(run)
    line = f"#{first}-{last}" if last > first else f"#{first}"
    if run.start and run.events and run.events[0].verb not in ("page", "went"):
        line += f" on {_page(run.start, site, quotes)}"
    written, line = [], f"{line}:"
    for event in run.events:
        if event.verb == "shown" and quotes:
            if line:
                written.append(f"{line} saw:" if line.endswith(":") else f"{line} and saw:")
            written, line = [*written, *quoted(event.text)], ""
        elif event.verb != "shown":
            line = line or f"#{event.step}:"
            is_first = line.endswith(":")
            if event.page:
                line += f" {'on' if is_first else '→'} {_page(event.page, site, quotes)}"
            else:
                line += f"{'' if is_first else ','} {_action(event)}"
    return [*written, line] if line and not line.endswith(":") else written
