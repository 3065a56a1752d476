"""Put a view together: head, checkpoint, live tail, and the notices within it."""

import json
from collections.abc import Sequence
from itertools import chain
from typing import Any

from carryon.core.entries import Fold
from carryon.core.lineage import Lineage
from carryon.core.messages import Json
from carryon.core.records.words import Note
from carryon.core.steps import Step
from carryon.wire import FORMATS, WIRES, Format, Wire, blocks, outputs
from carryon.wire.history import History, plain
from carryon.wire.request import CacheMarks

MOST_CACHE_MARKS = 4  # Anthropic refuses more, and OpenAI ignores them


def assemble(
    given: Sequence[Any], history: History, lineage: Lineage, other_marks: CacheMarks | None = None
) -> list[Any]:
    """A new list. Messages that pass unchanged are the caller's own objects."""
    fold, steps, sources = lineage.fold, history.steps, history.sources
    if not fold and not lineage.notices:
        return list(given)
    view = _opening(history, fold, lineage) if fold else []
    start = at = history.start_of(fold.start) if fold else 0

    def take(end: int) -> None:
        nonlocal at
        if fold and at == start:
            WIRES[fold.wire].resume(view, sources[at:end])
        else:
            view.extend(sources[at:end])
        at = end

    for number, notice in lineage.notices:
        take(steps[number - 1].end)
        outputs.write(view, notice.wire, notice.text, history, number)
    take(len(sources))
    if fold and other_marks and outputs.is_carried(fold, steps):
        _keep_head_cached(view, FORMATS[fold.wire], history, other_marks)
    shown = (*range(history.head_end), *range(start, len(sources)))
    own = {id(sources[index]): given[index] for index in shown}
    return [own[id(message)] if id(message) in own else plain(message) for message in view]


def _opening(history: History, fold: Fold, lineage: Lineage) -> list[Json]:
    """The head, and what stands for the folded steps."""
    wire, steps, head_end = WIRES[fold.wire], history.steps, history.head_end
    lasting = [step for step in history.lasting if history.head < step.number < fold.start]
    residue = wire.residue([history.sources_of(step) for step in lasting])
    view = history.sources[:head_end]
    if outputs.is_carried(fold, steps):
        outputs.end_turn(view, fold.wire, residue)
    view += residue

    quoted = steps[fold.quoted - 1 : fold.start - 1] if fold.images else []
    media = [item for step in quoted for item in step.media]
    tail_start = history.start_of(fold.start)
    folded_marks = [index for index in history.markers if head_end <= index < tail_start]
    mark = history.markers[max(folded_marks)] if folded_marks else None
    outputs.write(view, fold.wire, fold.checkpoint, history, fold.through, media, mark)
    _restate(view, wire, lineage, steps[: history.head] + steps[fold.start - 1 : fold.through])
    return view


def _restate(view: list[Json], wire: Wire, lineage: Lineage, kept: Sequence[Step]) -> None:
    """Say again what folded system messages last set, or the head's older state would hold.

    `kept` are the steps that the fold saw and left in view as messages.
    """
    modes = []
    settings: Json = {}
    for note in lineage.records.warm(Note):
        if note.topic == "mode" and note.system:
            if not any(aside.text == note.text for step in kept for aside in step.notes):
                modes.append(note.text)
        elif note.topic == "settings":
            shown = next((step.settings for step in reversed(kept) if step.settings), None)
            latest = json.loads(note.text)
            settings = latest if latest != shown else {}
    if modes or settings:
        wire.resume(view, [wire.system_message("\n\n".join(modes)) | settings])


def _keep_head_cached(
    view: list[Json], format: Format, history: History, others: CacheMarks
) -> None:
    """A provider caches only up to a mark, and the client's have long moved on from the head."""
    last = history.head_end - 1
    if last < 0 or last in history.markers or not (history.markers or others.automatic):
        return
    marks = [blocks.cache_marks(message) for message in view]
    if others.used + sum(map(len, marks)) >= MOST_CACHE_MARKS:
        return
    # The checkpoint may have joined the head's last message, so the mark goes in front of it.
    end = len(blocks.blocks_of(history.sources[last].get("content"))) - 1
    content = view[last].get("content")
    if isinstance(content, str):
        content = [{"type": format.TEXT, "text": content}]
    content = blocks.blocks_of(content)
    if end >= 0 and blocks.type_of(content[end]) == format.TEXT:
        # A mark may not outlive one before it, so this one is like the next.
        following = next(chain.from_iterable(marks[last:]), others.automatic)
        content[end] = blocks.marked(content[end], following)
        view[last] = {**view[last], "content": content}
