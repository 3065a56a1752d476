"""What the calls of a trace cost."""

from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct

from carryon import models
from carryon.core.steps import Step
from carryon.core.text import as_json
from carryon.core.tokens import estimate
from carryon.logs.run import Run
from carryon.measure.meter import Meter
from carryon.measure.trace import Trace

LOOKUP = 3_000  # tokens at most that a look-up brings: about one page of recall


class Series(Struct, frozen=True):
    """A value for each call. Costs are in dollars, and include all earlier calls."""

    size: list[int]
    cost: list[float]  # the agent's input, and the fold model's input and output
    fold_cost: list[float]
    charged: list[float]  # `cost`, and a look-up for each miss


class Tariff(Struct, frozen=True):
    prices: models.Facts
    priced: bool  # whether they are the model's own
    fixed: int  # tokens added to each call, for the prompt and tools that the log leaves out
    scale: float  # reported tokens for each estimated one

    def tokens(self, estimated: int) -> int:
        return round(estimated * self.scale) + self.fixed

    def _cost(self, sent: int, cached: int) -> float:
        return self.prices.cost(sent, cached, written=sent - cached)

    def series(self, trace: Trace, steps: Sequence[Step]) -> Series:
        sizes = [self.tokens(sent) for sent in trace.meter.sent]
        cached = [self.tokens(same) if n else 0 for n, same in enumerate(trace.meter.cached)]
        # A fold model with no known prices is charged at the agent's.
        own = (models.facts(trace.strategy.model) if trace.strategy.model else None) or self.prices
        folding = [own.cost(u.prompt, u.cached, output=u.output) for u in trace.spent]
        lookups = [0.0] * len(sizes)
        for miss in trace.misses:  # one more call: the same view, and the steps that were looked up
            brought = min(sum(steps[n - 1].tokens for n in set(miss.absent.values())), LOOKUP)
            size = sizes[miss.call - 1]
            lookups[miss.call - 1] = self._cost(size + round(brought * self.scale), size)
        costs = _added(list(accumulate(map(self._cost, sizes, cached, strict=False))), folding)
        return Series(sizes, costs, folding, _added(costs, list(accumulate(lookups))))


def _added(first: list[float], second: list[float]) -> list[float]:
    return [a + b for a, b in zip(first, second, strict=True)]


def tariff(run: Run, recorded: Meter) -> Tariff:
    """Reported usage is trusted over the estimate, for every strategy alike."""
    known = models.facts(run.model) if run.model else None
    prices = known if known and known.uncached else models.ASSUMED
    pairs = [
        (call.usage.prompt, sent)
        for call, sent in zip(run.calls, recorded.sent, strict=True)
        if call.usage and call.usage.prompt
    ]
    if len(pairs) < 2:
        return Tariff(prices, prices is known, estimate(as_json(run.tools)) if run.tools else 0, 1)
    fixed = max(pairs[0][0] - pairs[0][1], 0)
    scale = sum(reported - fixed for reported, _ in pairs) / max(sum(sent for _, sent in pairs), 1)
    return Tariff(prices, prices is known, fixed, min(max(scale, 0.25), 8.0))


def pays_off_at(ours: Series, full: Series) -> int | None:
    """The call from which the cost, look-ups included, stays below that of full history."""
    behind = [n for n, (a, b) in enumerate(zip(ours.charged, full.cost, strict=True), 1) if a >= b]
    return behind[-1] + 1 if behind and behind[-1] < len(full.cost) else None
