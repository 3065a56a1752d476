"""Replay a recorded run under each strategy. The agent's steps stay as they were recorded."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from carryon import logs, settings
from carryon.calls.tools import Tools
from carryon.logs.run import Run
from carryon.measure import baselines, billing, strategies
from carryon.measure.billing import Series
from carryon.measure.misses import Miss
from carryon.measure.strategies import Strategy
from carryon.measure.trace import Trace, follow, history_of

USUAL = ("window", "cleared", "carryon")


class Totals(Struct, frozen=True):
    tokens: int
    peak: int
    cost: float  # in dollars: the agent's input, and the fold model's input and output
    folds: int = 0
    fold_calls: int = 0
    fold_tokens: int = 0  # counted in `tokens` too
    fold_cost: float = 0.0  # counted in `cost` too
    edits: dict[str, int] = {}  # what became of the fold model's
    misses: int = 0  # calls that needed something that their view lacked
    recalled: int | None = None  # misses that recall would mend; None if there is no recall
    charged: float = 0.0  # `cost`, and a look-up for each miss
    pays_off_at: int | None = None  # the call from which `charged` stays below full history's


class Replay(Struct, frozen=True):
    file: str
    format: str
    model: str | None
    calls: int
    folds: int
    budget: int
    too_short: bool  # to gain from folding
    priced: bool  # whether the model's own prices were known
    reported_tokens: int | None  # the log's own total
    fixed_tokens: int  # added to each call, for the prompt and tools that the log leaves out
    scale: float  # reported tokens for each estimated one
    unreadable: int  # recorded summaries; what they held counts as absent
    strategies: dict[str, Totals]
    missed: dict[str, list[Miss]]


def _totals(trace: Trace, series: Series, full: Series) -> Totals:
    strategy, used = trace.strategy, trace.strategy.usage
    cost, fold_cost, charged = (
        round(costs[-1], 4) if costs else 0.0
        for costs in (series.cost, series.fold_cost, series.charged)
    )
    return Totals(
        tokens=sum(series.size) + used.prompt + used.output,
        peak=max(series.size, default=0),
        cost=cost,
        folds=len(strategy.folds),
        fold_calls=used.calls,
        fold_tokens=used.prompt + used.output,
        fold_cost=fold_cost,
        edits=strategy.outcomes,
        misses=len(trace.misses),
        recalled=sum(bool(miss.recalled) for miss in trace.misses) if strategy.context else None,
        charged=charged,
        pays_off_at=billing.pays_off_at(series, full),
    )


class Comparison:
    """A run under full history, as it was recorded, and under the strategies given."""

    def __init__(
        self,
        run: Run,
        others: Mapping[str, Strategy] | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        compared = {"full": Strategy(), "recorded": Strategy(baselines.recorded(run))}
        self.run, self.history, self.tools = run, history_of(run), Tools(settings.load().tools)
        self.traces = follow(
            run, self.history, {**compared, **(others or {})}, self.tools, progress
        )
        self.tariff = billing.tariff(run, self.traces["recorded"].meter)
        self.series = {
            name: self.tariff.series(trace, self.history.steps)
            for name, trace in self.traces.items()
        }
        self.totals = {
            name: _totals(trace, self.series[name], self.series["full"])
            for name, trace in self.traces.items()
        }


def compare(
    run: Run,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    progress: Callable[[float], object] | None = None,
    store: str = ":memory:",
) -> Comparison:
    """`options` are a `Context`'s, and `extra` names strategies to add to the usual ones.

    `store` is for the strategy `carryon` alone, since the others would share its conversation.
    """
    with ExitStack() as stack:
        made = {}
        for name in dict.fromkeys((*USUAL, *extra)):
            own = {**options, "store": store if name == "carryon" else ":memory:"}
            made[name] = stack.enter_context(closing(strategies.make(name, **own)))
        return Comparison(run, made, progress)


def summary(path: Path, compared: Comparison, options: Mapping[str, Any]) -> Replay:
    run, totals, tariff = compared.run, compared.totals, compared.tariff
    return Replay(
        file=str(path),
        format=run.source,
        model=run.model,
        calls=len(run.calls),
        folds=totals["carryon"].folds,
        budget=settings.load(budget=options.get("budget")).budget,
        too_short=totals["carryon"].cost >= totals["full"].cost,
        priced=tariff.priced,
        reported_tokens=sum(call.usage.prompt for call in run.calls if call.usage) or None,
        fixed_tokens=tariff.fixed,
        scale=round(tariff.scale, 2),
        unreadable=sum(compaction.summary is None for compaction in run.compactions),
        strategies=totals,
        missed={name: trace.misses for name, trace in compared.traces.items()},
    )


def replay(
    path: Path,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    progress: Callable[[float], object] | None = None,
) -> Replay:
    return summary(path, compare(logs.read(path), options, extra, progress), options)


def combined(each: Sequence[Totals]) -> Totals:
    added = (
        "tokens", "cost", "folds", "fold_calls", "fold_tokens", "fold_cost", "misses", "charged"
    )  # fmt: skip
    sums = {name: round(sum(getattr(totals, name) for totals in each), 4) for name in added}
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
