"""Replay a recorded run under each strategy. The agent's steps stay as they were recorded."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from carryon import logs, settings
from carryon.calls.tools import Tools
from carryon.core.usage import Usage
from carryon.logs.run import Run
from carryon.measure import baselines, billing, costs, strategies
from carryon.measure.costs import Series
from carryon.measure.misses import Miss
from carryon.measure.strategies import Strategy
from carryon.measure.trace import Progress, Trace, follow, history_of

USUAL = ("window", "cleared", "carryon")
DIGITS = 6  # of a cost in dollars


class Totals(Struct, frozen=True):
    tokens: int
    peak: int
    cost: float  # in dollars: the agent's input, and `fold_cost`
    output_cost: float = 0.0  # the agent's replies
    folds: int = 0
    fold_calls: int = 0  # to a fold model; as recorded, those that wrote the agent's summaries
    fold_tokens: int = 0  # counted in `tokens` too
    fold_cost: float = 0.0  # their input and output
    edits: dict[str, int] = {}  # what became of the fold model's
    misses: int = 0  # calls that needed something that their view lacked
    searched: int = 0  # misses that recall was tried on
    recalled: int | None = None  # those that it would mend; None if there is no recall
    charged: float = 0.0  # `cost`, and a look-up for each miss
    pays_off_at: int | None = None  # the call from which `charged` stays below the recorded cost


_SUMMED = (
    "tokens", "cost", "output_cost", "folds", "fold_calls", "fold_tokens", "fold_cost", "misses",
    "searched", "charged",
)  # fmt: skip


class Replay(Struct, frozen=True):
    file: str
    format: str
    model: str | None
    calls: int
    shared: int  # calls before those, which another log has too. The totals leave them out
    folds: int
    budget: int
    share: float | None  # CarryOn's input cost, with look-ups, as a share of the recorded one
    too_short: bool  # to gain from folding
    prices: str  # the model whose prices were used
    priced: bool  # whether they were known
    reported_tokens: int | None  # the log's own total
    reported_cost: float | None  # of the agent's input, by the log's own usage
    floor: float  # the input cost of the first request and each call's new tokens alone
    fixed_tokens: int  # added to each call, for the prompt and tools that the log leaves out
    scale: float  # reported tokens for each estimated one
    unreadable: int  # recorded summaries; what they held counts as absent
    strategies: dict[str, Totals]
    missed: dict[str, list[Miss]]


class Saving(Struct, frozen=True):
    """CarryOn, with look-ups, against the runs as they were recorded. Costs are in dollars."""

    recorded: float  # input
    carryon: float
    output: float  # the same for both
    floor: float
    share: float  # of the recorded input cost, for all runs together
    median: float  # and for single runs
    best: float
    worst: float


def _gain[T: (float, int, Usage)](running: Sequence[T], shared: int, start: T) -> T:
    """What a running total gained after the first `shared` calls."""
    if not running:
        return start
    return running[-1] - (running[shared - 1] if shared else start)


def _totals(trace: Trace, series: Series, recorded: Series, shared: int) -> Totals:
    def dollars(running: Sequence[float]) -> float:
        return round(_gain(running, shared, 0.0), DIGITS)

    strategy, sizes = trace.strategy, series.size[shared:]
    folding = _gain(series.folding, shared, Usage(calls=0))
    misses = _own_misses(trace, shared)
    return Totals(
        tokens=sum(sizes) + folding.prompt + folding.output,
        peak=max(sizes, default=0),
        cost=dollars(series.cost),
        output_cost=dollars(series.output_cost),
        folds=_gain(trace.folds, shared, 0),
        fold_calls=folding.calls,
        fold_tokens=folding.prompt + folding.output,
        fold_cost=dollars(series.fold_cost),
        edits=strategy.outcomes,
        misses=len(misses),
        searched=sum(miss.recalled is not None for miss in misses),
        recalled=sum(bool(miss.recalled) for miss in misses) if strategy.context else None,
        charged=dollars(series.charged),
        pays_off_at=costs.pays_off_at(series, recorded),
    )


def _own_misses(trace: Trace, shared: int) -> list[Miss]:
    return [miss for miss in trace.misses if miss.call > shared]


class Comparison:
    """A run under full history, as it was recorded, and under the strategies given."""

    def __init__(
        self,
        run: Run,
        others: Mapping[str, Strategy] | None = None,
        progress: Progress = None,
        prices: str = "",
        shared: int = 0,
    ) -> None:
        """`prices` names a model to bill the run as. The totals leave out its first `shared` calls."""
        self.shared = shared
        compared = {"full": Strategy(), "recorded": Strategy(baselines.recorded(run))}
        compared.update(others or {})
        self.run, self.history, self.tools = run, history_of(run), Tools(settings.load().tools)
        self.tariff = billing.tariff(run, self.history, prices)
        self.traces = follow(run, self.history, compared, self.tools, progress, self.tariff)
        self.series = {name: self._series(name) for name in compared}
        self.totals = {
            name: _totals(trace, self.series[name], self.series["recorded"], shared)
            for name, trace in self.traces.items()
        }

    def _series(self, name: str) -> Series:
        if name == "recorded":
            return costs.as_recorded(self.run, self.tariff, self.traces[name])
        return costs.of_strategy(self.run, self.history, self.tariff, self.traces[name])


def compare(
    run: Run,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    progress: Progress = None,
    store: str = ":memory:",
    prices: str = "",
    shared: int = 0,
) -> Comparison:
    """`options` are a `Context`'s, and `extra` names strategies to add to the usual ones.

    `store` is for the strategy `carryon` alone, since the others would share its conversation.
    """
    with ExitStack() as stack:
        made = {}
        for name in dict.fromkeys((*USUAL, *extra)):
            own = {**options, "store": store if name == "carryon" else ":memory:"}
            made[name] = stack.enter_context(closing(strategies.make(name, **own)))
        return Comparison(run, made, progress, prices, shared)


def reported_cost(compared: Comparison) -> float | None:
    cost = costs.as_reported(compared.run, compared.tariff, compared.shared)
    return None if cost is None else round(cost, DIGITS)


def summary(path: Path, compared: Comparison, options: Mapping[str, Any]) -> Replay:
    run, tariff, shared = compared.run, compared.tariff, compared.shared
    ours, recorded = compared.totals["carryon"], compared.totals["recorded"]
    return Replay(
        file=str(path),
        format=run.source,
        model=run.model,
        calls=len(run.calls) - shared,
        shared=shared,
        folds=ours.folds,
        budget=settings.load(budget=options.get("budget")).budget,
        share=round(ours.charged / recorded.cost, DIGITS) if recorded.cost else None,
        too_short=ours.cost >= compared.totals["full"].cost,
        prices=tariff.model,
        priced=tariff.priced,
        reported_tokens=sum(each.usage.prompt for each in run.calls[shared:] if each.usage) or None,
        reported_cost=reported_cost(compared),
        floor=round(costs.floor(tariff, compared.traces["full"], shared), DIGITS),
        fixed_tokens=tariff.counting.fixed,
        scale=round(tariff.counting.scale, 2),
        unreadable=sum(compaction.summary is None for compaction in run.compactions),
        strategies=compared.totals,
        missed={name: _own_misses(trace, shared) for name, trace in compared.traces.items()},
    )


def replay(
    path: Path,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    progress: Progress = None,
    prices: str = "",
    shared: int = 0,
) -> Replay:
    compared = compare(logs.read(path), options, extra, progress, prices=prices, shared=shared)
    return summary(path, compared, options)


def combined(each: Sequence[Totals]) -> Totals:
    sums = {name: round(sum(getattr(totals, name) for totals in each), DIGITS) for name in _SUMMED}
    recalled = [totals.recalled for totals in each if totals.recalled is not None]
    return Totals(
        peak=max(totals.peak for totals in each),
        edits=dict(sum((Counter(totals.edits) for totals in each), Counter[str]())),
        recalled=sum(recalled) if recalled else None,
        **sums,
    )


def together(runs: Sequence[Replay]) -> dict[str, Totals]:
    names = runs[0].strategies if runs else ()
    return {name: combined([run.strategies[name] for run in runs]) for name in names}


def saving(runs: Sequence[Replay]) -> Saving | None:
    """None if the runs have no model call."""
    # What a fork adds is no whole run: it has none of the first calls, which gain least.
    shares = [run.share for run in runs if run.share is not None and not run.shared]
    if not shares:
        return None
    totals = together(runs)
    ours, recorded = totals["carryon"], totals["recorded"]
    return Saving(
        recorded=recorded.cost,
        carryon=ours.charged,
        output=recorded.output_cost,
        floor=round(sum(run.floor for run in runs), DIGITS),
        share=round(ours.charged / recorded.cost, DIGITS),
        median=statistics.median(shares),
        best=min(shares),
        worst=max(shares),
    )
