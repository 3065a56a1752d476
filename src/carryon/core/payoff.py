"""Whether a fold would pay for itself before the budget calls for one.

Each call pays to read the tail from the prompt cache. A fold ends that rent, and pays once to
write a checkpoint and for the look-ups that follow. Over a long run the sum is least when a fold
comes as the rent paid since the last one reaches its price.

Nothing here depends on reported usage, so every replica gives the same answer.
"""

from collections.abc import Sequence

from msgspec import Struct

from carryon.core.entries import Fold
from carryon.core.steps import Step

FIRST_CHECKPOINT = 6_000  # tokens, as expected before a conversation has had one
LOOKUPS = 3_000  # tokens that are expected to be fetched back after a fold
# A fold waits until the rent is this many times its price. Less is lost between two tasks.
BETWEEN_TASKS, WITHIN_A_TASK = 1.0, 4.0
LEAST_FOLDED = 0.15  # of the budget, so that a larger budget keeps more in view
LEAST_GAIN = 1.0  # tokens that a fold takes out of view, for each that it writes
LEAST_REWRITE = 8.0  # so that a model with no cheap cache is not folded at every step


class Cache(Struct, frozen=True):
    life: float  # seconds that it lasts unused
    rewrite: float  # the extra cost of writing a token to it, in reads of one


def pays(tail: Sequence[Step], last: Fold | None, budget: int, cache: Cache, idle: float) -> bool:
    """`tail` is the steps since the last fold, and `idle` the seconds since the call before."""
    checkpoint = last.tokens if last else FIRST_CHECKPOINT
    folded = sum(step.tokens for step in tail[:-1])  # the newest stays whole
    saved = folded if last else folded - checkpoint
    if saved < max(budget * LEAST_FOLDED, checkpoint * LEAST_GAIN):
        return False
    if idle > cache.life:  # the whole view is written again anyway, and a smaller one costs less
        return True
    rent = calls = 0
    for step in reversed(tail):
        rent += step.tokens * calls
        calls += step.role == "agent"
    if not last:  # until now, no call has had a checkpoint to read
        rent -= checkpoint * calls
    patience = BETWEEN_TASKS if tail[-1].typed else WITHIN_A_TASK
    return rent > patience * max(cache.rewrite, LEAST_REWRITE) * (checkpoint + LOOKUPS)
