"""What a result says of a screen in words. What only its picture shows is not known."""

import re
from typing import NamedTuple

from carryon.core.messages import Json
from carryon.core.records.screen import Page
from carryon.core.text import json_or_text, strings_in

SHORT = 200  # characters; a longer result is a page's content, and no message
MOST_MESSAGES = 4  # of one result

# Playwright's server writes Markdown, and indents or prefixes whatever a page itself says.
_SECTION = re.compile(r"^### (.*+)\n?", re.MULTILINE)
_URL = re.compile(r"^- Page URL: (\S++)(?:\n- Page Title: (.*+))?", re.MULTILINE)
_EVENT = re.compile(r'^- (Downloaded file .++|\["\w++" dialog with message .*"\])', re.MULTILINE)
_LIVE_REGION = re.compile(
    r"^\+?( *+)- (?:alert|status)\b[^:\n]*+:(.*+(?:\n\+?\1 ++- .*+)*+)", re.MULTILINE
)
_ROLE = re.compile(r"^\+? *+- \w++:?| \[[^\[\]\n]*+\]:?", re.MULTILINE)
_RECEIPT = re.compile(
    r"(?:ok|done|success\w*+|true)\W*+$|(?:successfully )?(?:(?:\w++[- ])?clicked|typed|pressed"
    r"|scrolled|dragged|moved|hovered|waited|navigated|selected|filled|took|captured|screenshot)\b",
    re.IGNORECASE,
)
_OUTPUTS = ("output", "result", "error")


class Sight(NamedTuple):
    page: Page | None = None
    messages: tuple[str, ...] = ()  # alerts, dialogs, downloads
    text: str = ""  # the rest, but for what only repeats the call
    code: str = ""  # how the tool found its target, which may name a field
    failed: bool = False


def _alerts(snapshot: str) -> list[str]:
    regions = (_ROLE.sub("", found[2]) for found in _LIVE_REGION.finditer(snapshot))
    return list(filter(None, (" ".join(region.split()) for region in regions)))


def _of_playwright(output: str) -> Sight:
    _, *parts = _SECTION.split(output)
    sections = list(zip(parts[::2], parts[1::2], strict=True))

    def under(*headings: str) -> str:
        return "".join(text for heading, text in sections if heading.startswith(headings))

    # A script's result comes first and may imitate anything, so the last address counts.
    pages = [Page(url, title.strip()) for url, title in _URL.findall(under("Page"))]
    messages = [*_alerts(under("Page", "Snapshot")), *_EVENT.findall(under("Events", "Modal"))]
    error = under("Error")
    return Sight(
        page=pages[-1] if pages else None,
        messages=tuple(messages[-MOST_MESSAGES:]),
        text=error or under("Result", "Snapshot", "Page state"),
        code=under("Ran Playwright code"),
        failed=bool(error),
    )


def _objects(value: object) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _of_browser_state(state: Json) -> tuple[Page | None, list[str]]:
    """Anthropic's block lists every tab, and what became of downloads."""
    active = [tab for tab in _objects(state.get("tabs")) if tab.get("active") and tab.get("url")]
    page = Page(str(active[0]["url"]), str(active[0].get("title") or "")) if active else None
    downloads = [
        f"{change['type']}: {change.get('path') or change.get('url')}"
        for change in _objects(state.get("state_changes"))
        if change.get("type") in ("download_completed", "download_failed")
    ]
    return page, downloads


def sight_in(output: str, is_content: bool = False) -> Sight:
    """`is_content`: the call asked for a page's own text, which could imitate Gemini's result."""
    if output.startswith(("### Ran Playwright code", "### Page", "### Result", "### Error")):
        return _of_playwright(output)
    page, text = None, output
    messages: list[str] = []
    rest, _, last_line = output.rpartition("\n")
    fields = json_or_text(last_line)
    if isinstance(fields, dict) and fields.get("type") == "browser_state":
        (page, messages), text = _of_browser_state(fields), rest
    elif isinstance(fields, dict) and not rest and not is_content:
        url = fields.get("url") or fields.get("current_url")
        if isinstance(url, str):
            page = Page(url, str(fields.get("title") or ""))
            text = "\n".join(strings_in([fields.get(name) for name in _OUTPUTS]))
    text = text.strip()
    if len(text) <= SHORT and not is_content:
        messages += [text] if text and not _RECEIPT.match(text) else []
    return Sight(page, tuple(messages[-MOST_MESSAGES:]), text)
