"""A brief's points as edits to the records. Each is checked alone, against the view that it saw."""

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import structs

from carryon.checkpoint.sections import Section
from carryon.core.paths import Paths
from carryon.core.records import BriefLine, Records
from carryon.core.records.told import PASSING
from carryon.core.steps import passages
from carryon.core.text import names_in
from carryon.core.tokens import estimate
from carryon.fold.brief.reading import Brief, Point
from carryon.fold.values import occurs, values_in

MOST_TOKENS = 1_000  # of one brief. It is asked for about 600, and some scripts take more.
MOST_CITED, MOST_ABOUT = 4, 8
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]*")
_OWN_SECTION = re.compile(
    rf"^## {re.escape(Section.BRIEF.heading)}\n(?:(?!## ).*\n)*", re.MULTILINE
)
_FIGURE = re.compile(r"[\d.,-]+(?:[a-zA-Z]{1,3})?")


def _is_seen(value: str, view: str) -> bool:
    """Prose joins names in ways that the view never did: `Store.open`, "the v2-only path"."""
    if occurs(value, view) or occurs(value.replace(",", ""), view):
        return True
    named = [part for part in value.split("-") if not _PLAIN_WORD.fullmatch(part)]
    parts = [part for name in named for part in name.split(".")]
    return not _FIGURE.fullmatch(value) and all(occurs(part, view) for part in parts)


def _sources(point: Point, texts: Mapping[int, str], newest: int) -> tuple[int, ...]:
    """The steps that it cites or, if there are no such steps, the one with most of its names."""
    if cited := sorted({number for number in point.cited if 1 <= number <= newest}):
        return tuple(cited[-MOST_CITED:])
    names = names_in(point.text)
    return (max(texts, key=lambda number: (sum(name in texts[number] for name in names), number)),)


def _accepted(brief: Brief, view: str, standing: set[str]) -> Iterator[tuple[Point, list[str]]]:
    """Each with its numbers that the view lacks: it may have counted, added or rounded."""
    said, room = set(standing), MOST_TOKENS
    for point in sorted(brief.reply.points, key=lambda point: point.topic != "next"):
        tokens = estimate(point.text)
        if point.text in said or tokens > room:
            continue
        # What is still to be made may have a new name.
        values = set() if point.topic == "next" else values_in(point.text)
        unseen = sorted(value for value in values if not _is_seen(value, view))
        if all(map(_FIGURE.fullmatch, unseen)):
            said.add(point.text)
            room -= tokens
            yield point, unseen


def _evidence(checkpoint: str, earlier: Sequence[BriefLine]) -> str:
    """Of an earlier brief, only the values that were checked: saying a thing twice doesn't show it."""
    checked = [line for line in earlier if line.topic != "next"]
    values = [value for line in checked for value in values_in(line.text) - set(line.unseen)]
    return "\n".join([_OWN_SECTION.sub("", checkpoint), *values])


def edits(brief: Brief, records: Records, paths: Paths) -> list[BriefLine]:
    """The new lines, and the earlier ones that they drop. Nothing, if no point passes."""
    texts = {step.number: "\n".join(text for _, text in passages(step)) for step in brief.steps}
    newest = brief.steps[-1].number
    earlier = [line for line in records.warm(BriefLine) if not line.dropped]
    ended = [line for line in earlier if line.topic in PASSING or line.id in brief.reply.drops]
    standing = {line.text for line in earlier if line not in ended}
    view = "\n".join([_evidence(brief.checkpoint, earlier), *texts.values()])
    accepted = _accepted(brief, view, standing)
    lines = [
        BriefLine(
            key=f"brief:b{newest}.{number}",
            steps=_sources(point, texts, newest),
            topic=point.topic,
            text=point.text,
            written=newest,
            about=tuple((path, newest) for path in paths.named_in(point.text)[:MOST_ABOUT]),
            unseen=tuple(unseen),
        )
        for number, (point, unseen) in enumerate(accepted, 1)
    ]
    return [*(structs.replace(line, dropped=True) for line in ended), *lines] if lines else []
