"""What the calls of a history did, read through the same table as a fold reads them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from carryon.calls.effects import Changed, Effect, Saw
from carryon.calls.tools import Tools
from carryon.core.paths import Paths
from carryon.core.steps import Call, Step


class Deed(NamedTuple):
    step: int
    call: Call
    effects: list[Effect]  # each file has one name, however the call spelled it


def _renamed(effect: Effect, paths: Paths) -> Effect:
    if isinstance(effect, Saw | Changed):
        return structs.replace(effect, path=paths.name(effect.path))
    return effect


def deeds(steps: Sequence[Step], tools: Tools | None = None) -> Iterator[Deed]:
    tools, paths = tools or Tools(), Paths()
    for step in steps:
        for call in step.calls:
            effects = [_renamed(effect, paths) for effect in tools.effects(call)]
            yield Deed(step.number, call, effects)
