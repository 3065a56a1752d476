"""Calls that read, write, edit or patch a file."""

import re
from collections.abc import Iterator

from carryon.calls import listings
from carryon.calls.arguments import Use, by_role
from carryon.calls.effects import Changed, Effect, Saw

_FIRST_NUMBER = re.compile(r"\[?(-?\d{1,9})")


def read(use: Use) -> Iterator[Effect]:
    path, result = use.text("path"), use.call.result
    start = _FIRST_NUMBER.match(use.text("line"))
    first = int(start[1]) if start else 1
    if result and result.media:
        yield Saw(path)
    else:  # a negative offset counts from the end
        yield listings.read_listing(path, use.ending.output, max(first, 1) if first >= 0 else None)


def write(use: Use) -> Iterator[Effect]:
    arguments = use.call.arguments
    appends = arguments.get("append") is True or arguments.get("mode") in ("a", "append")
    yield Changed(use.text("path"), "edited" if appends else "wrote", use.text("content"))


def edit(use: Use) -> Iterator[Effect]:
    edits = [by_role(edit) for edit in use.items("edits")] or [use.given]
    hunks = tuple((str(edit.get("old", "")), str(edit.get("new", ""))) for edit in edits)
    yield Changed(use.text("path"), "edited", hunks=hunks)


def patch(use: Use) -> Iterator[Effect]:
    action, path = use.call.arguments.get("type"), use.text("path")
    if action == "create_file":
        yield Changed(path, "wrote", listings.added_lines(use.text("diff")))
    elif action == "delete_file":
        yield Changed(path, "deleted")
    elif "diff" in use.given:
        yield listings.read_diff(path, use.text("diff"))
    else:
        yield from listings.read_patch(use.text("source"))
