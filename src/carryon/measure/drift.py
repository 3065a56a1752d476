"""The drift probe: plant things that must last, work on, and see what a strategy still shows.

The agent is a script, and its files are real. Each plant is checked by patterns that a faithful
paraphrase would also match, so a model's summary can pass. They can't tell whether a model would
act on what they find.
"""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from carryon import settings
from carryon.core.messages import Json
from carryon.core.tokens import estimate
from carryon.measure import strategies
from carryon.measure.meter import Meter
from carryon.measure.misses import hits_for
from carryon.measure.plants import Agent, Plant, plants
from carryon.runtime.overview import Overview, only_overview

FOLDS = (1, 5, 20)
Fate = Literal["kept", "recall", "lost"]  # "recall": out of view, and one search shows it


class Reading(Struct, frozen=True):
    """The view just after a fold."""

    folds: int
    step: int
    plants: dict[str, Fate]
    view_tokens: int
    checkpoint_tokens: int | None  # None where the strategy writes none
    carriers: int | None = None  # that the checkpoint names
    carriers_kept: float | None = None  # of those that the checkpoint before it named
    first_carriers_kept: float | None = None  # of those that the first one named


class Drift(Struct, frozen=True):
    strategy: str
    budget: int
    seed: int
    readings: list[Reading]


def _fate(plant: Plant, view: str, strategy: strategies.Strategy) -> Fate:
    if plant.is_in(view):
        return "kept"
    if not (context := strategy.context):
        return "lost"
    found = "\n".join(map(context.recall, hits_for(plant.search, context)))
    return "recall" if plant.is_in(found) else "lost"


def _carriers(view: Overview | None, fold: int) -> dict[str, Any]:
    def named(number: int) -> set[str]:
        text = " ".join(folds[number - 1].text.split())
        return {c.key for c in carriers if c.subject and c.subject in text}

    def share(earlier: set[str]) -> float | None:
        return round(len(earlier & now) / len(earlier), 2) if earlier and fold > 1 else None

    if not (view and 0 < fold <= len(view.folds)):
        return {}
    folds, carriers = view.folds, view.carriers
    now = named(fold)
    return {
        "carriers": len(now),
        "carriers_kept": share(named(max(fold - 1, 1))),
        "first_carriers_kept": share(named(1)),
    }


def probe(
    name: str, options: Mapping[str, Any], folds: Sequence[int] = FOLDS, seed: int = 0
) -> Drift:
    """A fold is any view that doesn't continue the one before. `options` are a `Context`'s."""
    budget = settings.load(budget=options.get("budget")).budget
    # A strategy that goes this far with no fold never will, and its last view is read instead.
    patience = max(budget * 2, strategies.PROVIDERS_THRESHOLD * 5 // 4 * (name == "threshold"))
    with tempfile.TemporaryDirectory() as folder:
        work, store = Path(folder, "work"), str(Path(folder, "store.db"))
        work.mkdir()
        agent, meter = Agent(work, seed, size=min(max(budget // 1_000, 6), 50)), Meter()
        readings, made, after = [], 0, 0
        own = {**options, "workspace": str(work), "store": store}
        with closing(strategies.make(name, **own)) as strategy:
            for history in chain(agent.plant(), agent.work()):
                meter.add(strategy.view(history))
                if meter.rewritten:
                    made, after = made + 1, meter.sent[-1]
                stalled = meter.sent[-1] - after > patience
                if stalled or (meter.rewritten and made in folds):
                    readings.append(_reading(made, history, meter, strategy, store, seed))
                if stalled or made >= max(folds):
                    break
    return Drift(name, budget, seed, readings)


def _reading(
    made: int,
    history: list[Json],
    meter: Meter,
    strategy: strategies.Strategy,
    store: str,
    seed: int,
) -> Reading:
    view = meter.text()
    return Reading(
        folds=made,
        step=sum(message["role"] != "tool" for message in history),
        plants={name: _fate(plant, view, strategy) for name, plant in plants(seed).items()},
        view_tokens=meter.sent[-1],
        checkpoint_tokens=estimate(strategy.folds[-1]) if strategy.folds else None,
        **_carriers(only_overview(store) if strategy.context else None, made),
    )
