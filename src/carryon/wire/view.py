"""Put a view together: head, checkpoint, live tail, and the notices within it."""

from collections.abc import Sequence
from typing import Any

from carryon.core.lineage import Lineage
from carryon.core.messages import Json
from carryon.wire import WIRES
from carryon.wire.history import History, plain


def assemble(given: Sequence[Any], history: History, lineage: Lineage) -> list[Any]:
    """A new list. Messages that pass unchanged are the caller's own objects."""
    fold, steps, sources = lineage.fold, history.steps, history.sources
    if not fold and not lineage.notices:
        return list(given)
    head_end = history.head_end
    view: list[Json] = []
    at = start = 0
    if fold:
        wire = WIRES[fold.wire]
        at = start = steps[fold.start - 2].end
        lasting = [step for step in history.lasting if history.head < step.number < fold.start]
        view = sources[:head_end] + wire.residue([history.sources_of(step) for step in lasting])
        quoted = steps[fold.quoted - 1 : fold.start - 1] if fold.images else []
        moved = [index for index in history.markers if head_end <= index < start]
        cache = history.markers[max(moved)] if moved else None
        wire.insert(view, fold.checkpoint, [item for step in quoted for item in step.media], cache)

    def take(end: int) -> None:
        nonlocal at
        if fold and at == start:
            WIRES[fold.wire].resume(view, sources[at:end])
        else:
            view.extend(sources[at:end])
        at = end

    for number, notice in lineage.notices:
        take(steps[number - 1].end)
        WIRES[notice.wire].insert(view, notice.text)
    take(len(sources))
    shown = (*range(head_end), *range(start, len(sources)))
    own = {id(sources[index]): given[index] for index in shown}
    return [own[id(message)] if id(message) in own else plain(message) for message in view]
