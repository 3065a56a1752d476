"""When a run's prompt cache was lost. Every strategy loses it at the same calls.

A cache expires in a pause. It is also lost when a client changes its system prompt, or a provider
evicts it, and only a log's usage shows those. So the usage decides where there is any, and the
clock where there is none.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from carryon.core.usage import Usage
from carryon.logs.run import ModelCall, Run
from carryon.measure.baselines import compactions_before

NOTICED = 1_024  # tokens; a smaller loss is the provider's rounding, and is not copied


class Lapse(NamedTuple):
    """The cache has lost its last `lost` tokens, but not its first `kept`."""

    lost: float
    kept: int = 0

    def left_of(self, held: int) -> int:
        return int(min(held, max(held - self.lost, self.kept)))


NONE, WHOLE = Lapse(0), Lapse(math.inf)


def _by_clock(before: ModelCall, call: ModelCall, life: float) -> Lapse:
    if before.time is None or call.time is None:
        return NONE
    return WHOLE if call.time - before.time > life else NONE


def _by_usage(held: int, cached: int, opening: int) -> Lapse:
    """`opening` is the first request's size. Every strategy's requests start with that much."""
    if held - cached <= NOTICED:
        return NONE
    if cached <= opening:
        return Lapse(math.inf, cached)
    return Lapse(held - cached, opening)


def as_logged(run: Run, lives: Sequence[float]) -> list[Lapse]:
    """One for each call. `lives` has the seconds that what each call wrote lasts unused."""
    first = (run.calls[0].usage if run.calls else None) or Usage()
    lapses = [Lapse(math.inf, first.cached)]  # other conversations may have cached its start
    for (before, call), life in zip(pairwise(run.calls), lives, strict=False):
        # What the agent's own compaction cost its cache is not for the other strategies to pay.
        compacted = compactions_before(run, call.at) > compactions_before(run, before.at)
        if before.usage and call.usage and not compacted:
            held = min(before.usage.prompt, call.usage.prompt)
            lapses.append(_by_usage(held, call.usage.cached, first.prompt))
        else:
            lapses.append(_by_clock(before, call, life))
    return lapses


def holds_replies(run: Run) -> bool:
    """Whether most calls found more in the cache than the call before had sent, as DeepSeek's do."""
    reported = [call.usage for call in run.calls if call.usage]
    longer = sum(usage.cached > before.prompt for before, usage in pairwise(reported))
    return longer > len(reported) / 2
