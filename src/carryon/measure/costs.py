"""What the calls of a trace cost."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

from msgspec import Struct

from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.logs.run import Compaction, ModelCall, Run
from carryon.measure import billing, lapses
from carryon.measure.baselines import compactions_before
from carryon.measure.billing import Tariff
from carryon.measure.trace import Trace
from carryon.wire.history import History

LOOKUP = 3_000  # tokens at most that a look-up brings: about one page of recall
ASKING = 100  # tokens of output, for the call that asks for it
SUMMARY = 3_000  # tokens of a summary that the log doesn't show


class Series(Struct, frozen=True):
    """A value for each call. Costs are in dollars, and include all earlier calls."""

    size: list[int]
    cost: list[float]  # the agent's input, and `fold_cost`
    fold_cost: list[float]  # the calls that wrote a summary or a checkpoint, with their output
    charged: list[float]  # `cost`, and a look-up for each miss
    output_cost: list[float]  # the agent's replies
    folding: list[Usage]  # of the calls behind `fold_cost`


def _added(*columns: Iterable[float]) -> list[float]:
    return [sum(row) for row in zip(*columns, strict=True)]


def _further(tariff: Tariff, call: ModelCall, size: int) -> float:
    """A provider may run the model again within a call, on the same request and a little more."""
    if not call.usage or not call.further:
        return 0.0
    return sum(map(tariff.input_cost, call.further)) * size / call.usage.prompt


def _lookups(tariff: Tariff, trace: Trace, used: list[Usage], history: History) -> list[float]:
    """A miss costs one more call. What that brings is then sent until the view is next rewritten."""
    misses = {miss.call - 1: miss for miss in trace.misses}
    costs, carried, fetched = [], 0, set[str]()
    for call, usage in enumerate(used):
        if call in trace.rewrites:
            carried, fetched = 0, set()
        still_cached = carried if tariff.lapses[call] == lapses.NONE else 0
        cost = tariff.input_cost(tariff.usage(call, carried, still_cached))
        miss = misses.get(call)
        if miss and not miss.absent.keys() <= fetched:
            fetched.update(miss.absent)
            holders = sum(history.steps[step - 1].tokens for step in set(miss.absent.values()))
            brought = ASKING + round(min(holders, LOOKUP) * tariff.counting.scale)
            view = usage.prompt + carried
            cost += tariff.prices.price(tariff.usage(call, view + brought, view, ASKING))
            carried += brought
        costs.append(cost)
    return costs


def _series(
    run: Run,
    tariff: Tariff,
    used: list[Usage],
    lookups: list[float],
    folding: list[float],
    spent: list[Usage],
) -> Series:
    inputs = [
        tariff.input_cost(usage) + _further(tariff, call, usage.prompt)
        for call, usage in zip(run.calls, used, strict=True)
    ]
    costs = _added(accumulate(inputs), folding)
    return Series(
        size=[usage.prompt for usage in used],
        cost=costs,
        fold_cost=folding,
        charged=_added(costs, accumulate(lookups)),
        output_cost=list(accumulate(map(tariff.output_cost, used))),
        folding=spent,
    )


def of_strategy(run: Run, history: History, tariff: Tariff, trace: Trace) -> Series:
    # A fold model with no known prices is charged at the agent's.
    prices = billing.known_prices(trace.strategy.model) or tariff.prices
    folding = [prices.price(usage) for usage in trace.spent]
    lookups = _lookups(tariff, trace, trace.used, history)
    return _series(run, tariff, trace.used, lookups, folding, trace.spent)


def _summary_call(tariff: Tariff, call: int, before: int, compaction: Compaction) -> Usage:
    """Logs don't show it, so it is taken at its cheapest: the last request again, from the cache."""
    written = (
        estimate(compaction.summary) * tariff.counting.scale if compaction.summary else SUMMARY
    )
    return Usage(before, tariff.lapses[call].left_of(before), round(written))


def as_recorded(run: Run, tariff: Tariff, trace: Trace) -> Series:
    """With the agent's own summary calls. It made no look-ups but those that the log holds."""
    used: list[Usage] = []
    summaries = Usage(calls=0)
    folding, spent, made_before, paid = [], [], 0, 0.0
    for number, call in enumerate(run.calls):
        made = compactions_before(run, call.at)
        unlogged = tariff.counting.unlogged[number]
        sent, repeated = max(trace.meter.sent[number] + unlogged, 0), trace.meter.cached[number]
        if made == made_before:
            repeated = max(repeated + unlogged, 0)
        elif used:
            compaction = run.compactions[made - 1]
            summary = _summary_call(tariff, number, used[-1].prompt, compaction)
            summaries += summary
            paid += tariff.prices.price(summary)
        used.append(tariff.reported(number, sent, repeated, made != made_before))
        folding.append(paid)
        spent.append(summaries)
        made_before = made
    return _series(run, tariff, used, [0.0] * len(used), folding, spent)


def as_reported(run: Run, tariff: Tariff, first: int = 0) -> float | None:
    """The input cost that the log's own usage gives, if it has that of every call."""
    if not run.calls or not all(call.usage for call in run.calls):
        return None
    repriced, cost = tariff.model != (run.model or ""), 0.0
    for number, call in enumerate(run.calls[first:], first):
        for usage in filter(None, (call.usage, *call.further)):
            # Another vendor may bill as cache writes what this one counted as plain input.
            billed = tariff.usage(number, usage.prompt, usage.cached) if repriced else usage
            cost += tariff.input_cost(billed)
    return cost


def floor(tariff: Tariff, full: Trace, first: int = 0) -> float:
    """The input cost if each request held only the first, and what was new since the one before."""
    if not full.used:
        return 0.0
    head, costs = full.meter.sent[0], [tariff.input_cost(full.used[0])]
    for call, (before, now) in enumerate(pairwise(full.meter.sent), 1):
        costs.append(tariff.input_cost(tariff.reported(call, head + now - before, head)))
    return sum(costs[first:])


def pays_off_at(ours: Series, recorded: Series) -> int | None:
    """The call from which the cost, look-ups included, stays below the recorded one."""
    pairs = enumerate(zip(ours.charged, recorded.cost, strict=True), 1)
    behind = [call for call, (charged, cost) in pairs if charged >= cost]
    return behind[-1] + 1 if behind and behind[-1] < len(recorded.cost) else None
