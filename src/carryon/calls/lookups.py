"""Calls that find something out: searches, pages, sub-agents, and any tool that isn't known."""

import posixpath
from collections.abc import Iterator
from itertools import islice

from carryon.calls import listings, names
from carryon.calls.arguments import Use
from carryon.calls.effects import Doubted, Effect, Moved, Used
from carryon.core.masking import mask_start
from carryon.core.steps import Call
from carryon.core.text import as_json, json_or_text, one_line

MOST_ARGUMENTS, LONGEST_ARGUMENT, LONGEST_PURPOSE = 8, 200, 160
_BROWSES = {"navigate", "goto", "browser"}
_ONLY_READ = {"explore", "plan", "reviewer", "guide"}  # kinds of sub-agent


def _line(text: str, limit: int) -> str:
    return one_line(mask_start(text, limit), limit)


def spelled(call: Call) -> str:
    shown = []
    for name, value in islice(call.arguments.items(), MOST_ARGUMENTS):
        text = value if isinstance(value, str) else as_json(value)
        shown.append(_line(f"{name}={text}", len(name) + 1 + LONGEST_ARGUMENT))
    return f"{call.name}({', '.join(shown)})"


def delegate(use: Use) -> Iterator[Effect]:
    purpose = _line(use.text("purpose") or use.text("prompt"), LONGEST_PURPOSE)
    output, job = use.ending.output, use.ending.job
    if output.startswith("{"):  # some clients return their blocks or their receipt as JSON
        objects = [row for row in map(json_or_text, output.split("\n")) if isinstance(row, dict)]
        output = "\n".join(str(row["text"]) for row in objects if "text" in row) or output
        job = next((str(row["agent_id"]) for row in objects if "agent_id" in row), job)
    if _ONLY_READ.isdisjoint(names.words_in(str(use.call.arguments.get("subagent_type")))):
        yield Doubted((), named_in=f"{use.text('prompt')}\n{output}")
    yield Used("report", purpose, output, "running" if job else use.ending.outcome, job)


def page(use: Use) -> Iterator[Effect]:
    yield Used("page", use.text("url"), use.ending.output, use.ending.outcome)
    if use.call.name == "open_url" or not names.words_in(use.call.name).isdisjoint(_BROWSES):
        yield Moved("page", f"Browser at {use.text('url')}")


def search(use: Use) -> Iterator[Effect]:
    if use.is_own or "grep" in names.words_in(use.call.name) or names.is_local(use.call):
        path = use.text("path")
        is_file = bool(posixpath.splitext(path)[1])
        yield from listings.read_hits(use.ending.output, path if is_file else None)
    yield Used("search", spelled(use.call), use.ending.output, use.ending.outcome)


def other(use: Use) -> Iterator[Effect]:
    """An unknown tool, or a known one that didn't go through. It may have written what it names."""
    may_have_run = use.kind == "other" or use.ending.outcome == "unfinished"
    if may_have_run and use.ending.outcome != "refused" and use.kind not in ("read", "search"):
        paths = [change.path for change in listings.read_patch(use.text("source"))]
        if named := tuple(filter(None, [use.text("path"), *paths])):
            yield Doubted(named)
    yield Used("tool", spelled(use.call), use.ending.output, use.ending.outcome)
