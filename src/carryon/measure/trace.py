"""Follow a recorded run call by call under several strategies, noting what each sends and lacks."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from carryon.calls.tools import Tools
from carryon.core.usage import Usage
from carryon.logs.run import Run
from carryon.measure import baselines, billing
from carryon.measure.billing import Tariff
from carryon.measure.meter import Meter
from carryon.measure.misses import Miss, Needs
from carryon.measure.strategies import Strategy
from carryon.wire.history import History

type Progress = Callable[[float], object] | None  # is told the share of the work that is done
MOST_SEARCHED = 100  # misses of a run; each search takes longer as the archive grows


class Trace(NamedTuple):
    strategy: Strategy
    meter: Meter
    misses: list[Miss]
    used: list[Usage]  # what the provider would have reported for each call
    spent: list[Usage]  # on the fold model, up to each call
    folds: list[int]  # how many there were, likewise
    rewrites: set[int]  # the calls, from 0, whose view doesn't continue the one before


def history_of(run: Run) -> History:
    history = History("")
    history.update(run.messages)
    return history


def follow(
    run: Run,
    history: History,
    compared: Mapping[str, Strategy],
    tools: Tools,
    progress: Progress = None,
    tariff: Tariff | None = None,
) -> dict[str, Trace]:
    """CarryOn is driven as by the proxy: it has the model, the time and each call's usage."""
    tariff = tariff or billing.tariff(run, history)
    needs, traces = Needs(history, tools, run.messages), {}
    for name, strategy in compared.items():
        strategy.now = next((call.time for call in run.calls if call.time), None)
        traces[name] = Trace(strategy, tariff.counting.meter(), [], [], [], [], set())
    for number, messages in enumerate(baselines.histories(run)):
        for trace in traces.values():
            strategy, meter = trace.strategy, trace.meter
            strategy.now = run.calls[number].time or strategy.now
            # A summary's model isn't the recorded one, whose prompt is only filler here.
            if strategy.context:
                strategy.request = tariff.request(number)
            meter.add(strategy.view(messages))
            used = tariff.reported(number, meter.sent[-1], meter.cached[-1], meter.rewritten)
            if strategy.context:
                strategy.answered(used)
            trace.used.append(used)
            trace.spent.append(strategy.usage)
            trace.folds.append(len(strategy.folds))
            if meter.rewritten:
                trace.rewrites.add(number)
            archive = strategy.context if len(trace.misses) < MOST_SEARCHED else None
            if miss := needs.miss(number + 1, len(messages), meter, archive):
                trace.misses.append(miss)
        if progress:
            progress((number + 1) / len(run.calls))
    return traces
