"""Each edit that the fold model proposes is checked here, alone, against the steps that it cites."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from carryon.calls.tools import Tools
from carryon.core.paths import Paths
from carryon.core.records import TOLD_AS, USERS, ModelRecord
from carryon.core.steps import Step, passages
from carryon.fold.model.masking import MASK
from carryon.fold.model.shapes import Edit
from carryon.fold.values import occurs, quotations_in, values_in
from carryon.workspace.watch import said_at

LONGEST = 1_200  # characters of a record's text
SHORTEST_QUOTE = 8  # bytes, unless it is a whole line
_PREFIX = re.compile(r"^\s*(?:#\d+\s*)?(?:user>|you>|client>|\|)\s*")


class Dropped(Exception):
    """Why an edit was not taken."""


class Grounds(Struct, frozen=True):
    """What the model was given."""

    steps: Mapping[int, Step]
    records: Mapping[str, ModelRecord]  # those that it may change, by id
    paths: Paths
    tools: Tools


def _flat(text: str) -> str:
    return " ".join(text.split())


def _passage(quote: str, text: str) -> str | None:
    """The quotation with the rest of its line, since "publish" is also a part of "never publish"."""
    if not quote or not (found := re.search(r"\s+".join(map(re.escape, quote.split())), text)):
        return None
    start = max(text.rfind("\n", 0, found.start()) + 1, found.start() - 300)
    line = text[start : found.end()] + text[found.end() : found.end() + 300].partition("\n")[0]
    return (
        line.strip()
        if len(quote.encode(errors="replace")) >= SHORTEST_QUOTE or _flat(line) == quote
        else None
    )


def _source(
    edit: Edit, cited: Sequence[Step], tools: Tools, users_only: bool
) -> tuple[int, str, str]:
    """The step, voice and passage of an edit's quotation."""
    quote = _flat(_PREFIX.sub("", edit.quote))[:600]
    for step in reversed(cited):
        texts = [("user", said_at(step, tools)), *(() if users_only else passages(step))]
        for voice, text in texts:
            if voice != "call" and (passage := _passage(quote, text)):
                return step.number, voice, passage
    raise Dropped(
        "its quotation is not the user's" if users_only else "its quotation is not in its steps"
    )


def checked(edit: Edit, grounds: Grounds, new_key: str) -> ModelRecord:
    """The record that an edit makes, with the version that it was based on."""
    old = grounds.records.get(edit.id) if edit.action != "add" else None
    if edit.action != "add" and old is None:
        raise Dropped("it changes a record that it wasn't given")
    if not edit.steps or not grounds.steps.keys() >= set(edit.steps):
        raise Dropped("it cites a step that it wasn't given")
    if not 0 < len(text := _flat(edit.text)) <= LONGEST or MASK in edit.quote:
        raise Dropped("its text is empty, too long or masked")
    topic = old.topic if old else edit.kind
    cited = [grounds.steps[number] for number in sorted(set(edit.steps))]
    # A request is closed by doing it, so the evidence for that may be anyone's.
    users_only = topic in USERS and not (topic == "request" and edit.action == "close")
    # Models get step numbers wrong. If the passage is in another step that it was given, that is cited.
    step, voice, quote = _source(edit, [*grounds.steps.values(), *cited], grounds.tools, users_only)
    cited = [grounds.steps[number] for number in sorted({step, *edit.steps})]
    if old and step <= old.quote_step and (edit.action == "close" or topic in USERS):
        raise Dropped("its reason is no newer than the record")
    known = _flat(" ".join([old.text if old else "", *(t for s in cited for _, t in passages(s))]))
    if not all(occurs(value, known) for value in quotations_in(text) | values_in(text)):
        raise Dropped("it has a value that is not in its steps")
    named = grounds.paths.named_in(f"{edit.path} {text}")
    if edit.path and not named and edit.path not in known:
        raise Dropped("its file is unknown")
    record = TOLD_AS[topic](
        key=old.key if old else new_key, version=old.version if old else 0,
        steps=tuple(s.number for s in cited[-4:]), topic=topic, text=text, quote=quote,
        quote_step=step, voice=voice, about=tuple((path, step) for path in named[:8]),
    )  # fmt: skip
    if old and edit.action == "close":
        return structs.replace(old, steps=record.steps, closed=f"#{step}: {text}")
    if old and (old.text, old.quote) == (text, quote):
        raise Dropped("it changes nothing")
    return record
