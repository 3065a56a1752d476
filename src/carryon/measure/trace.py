"""Follow a recorded run call by call under several strategies, noting what each sends and lacks."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from carryon.calls.tools import Tools
from carryon.logs.run import Run
from carryon.measure.meter import Meter
from carryon.measure.misses import Miss, Needs
from carryon.measure.strategies import Strategy
from carryon.store.store import Usage
from carryon.wire.history import History


class Trace(NamedTuple):
    strategy: Strategy
    meter: Meter
    misses: list[Miss]
    spent: list[Usage]  # on the fold model, up to each call


def history_of(run: Run) -> History:
    history = History("")
    history.update(run.messages)
    return history


def follow(
    run: Run,
    history: History,
    compared: Mapping[str, Strategy],
    tools: Tools,
    progress: Callable[[float], object] | None = None,
) -> dict[str, Trace]:
    known = dict(zip(map(id, run.messages), history.messages, strict=True))
    needs = Needs(history, tools)
    traces = {name: Trace(each, Meter(known), [], []) for name, each in compared.items()}
    for number, call in enumerate(run.calls, 1):
        step, needed = needs.at.get(call.at, (None, {}))
        holders = {need: run.messages[source.message] for need, source in needed.items()}
        for strategy, meter, misses, spent in traces.values():
            meter.add(strategy.view(run.messages[: call.at]))
            spent.append(strategy.usage)
            if step and (absent := meter.absent(holders)):
                found = needs.recall_finds(absent, strategy.context) if strategy.context else None
                misses.append(Miss(number, step.number, {a: needed[a].step for a in absent}, found))
        if progress:
            progress(number / len(run.calls))
    return traces
