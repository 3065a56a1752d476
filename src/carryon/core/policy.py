"""When to fold, and how much of the tail to keep."""

import math
from collections.abc import Sequence

from msgspec import Struct

from carryon.core.entries import Fold
from carryon.core.steps import Step

CHECKPOINT_SHARE = 0.65  # of the budget, at most
RECORDS_SHARE = 0.27  # of the budget: the room that `fold.layout` divides
LEAST_GROWTH = 0.15  # of the budget, between two folds within it
BETWEEN_TASKS, WITHIN_A_TASK = 1.0, 2.0
CACHE_LIFE = 3_600  # seconds; the longest that Anthropic offers
KEPT_SHARE = 0.01  # for the steps that stay whole, besides the newest
LEAST_TAIL_SHARE = 0.25  # left for the tail when the user's words make the checkpoint overflow
MOST_MEDIA_BYTES = 16_000_000  # half of the smallest request limit among the providers
MOST_MEDIA = 80  # Anthropic takes 100 images in a request
USABLE = 0.85  # of the window; the rest covers the estimate's error
MOST_GROWTH = 4.0
MOST_LEFT = 0.9  # of the view; a fold that saves less is not worth a new cache
OLD_PASTE = 2_000  # characters of each user message that a checkpoint keeps, however crowded
QUESTION = 30  # tokens of the reply before it, likewise


class Limits(Struct, frozen=True):
    budget: int  # for checkpoint and tail together
    free: int  # what the model's window leaves for them
    window: int
    rewrite: float  # the extra cost of writing a token to the cache, in reads of it


class Gauge:
    """What the provider has shown about a conversation's tokens and its window."""

    def __init__(self) -> None:
        self.scale = 1.0  # real tokens for each estimated one
        self.window = 0  # as an error named it
        self.ceiling = math.inf  # in estimated tokens, below a request that was too long

    def reported(self, estimated: int, real: int, output: int = 0) -> None:
        if estimated > 2_000 and real:  # in a small request, the provider's own additions dominate
            self.scale = min(max(real / estimated, 0.8), 4.0)

    def overflowed(self, estimated: int, window: int | None) -> None:
        self.window, self.ceiling = window or self.window, min(self.ceiling, estimated * 0.8)

    def limits(self, budget: float, window: int, fixed: int, reply: int, rewrite: float) -> Limits:
        """`fixed` counts the system prompt, tools and head; `reply` the room asked for output."""
        window = self.window or window
        usable = min((window * USABLE - min(reply, window // 4)) / self.scale, self.ceiling)
        free = max(int(usable) - fixed, 0)
        return Limits(min(int(budget / self.scale), free), free, int(window / self.scale), rewrite)


def _too_many_media(steps: Sequence[Step]) -> bool:
    sizes = [len(item.data) for step in steps for item in step.media]
    return len(sizes) > MOST_MEDIA or sum(sizes) > MOST_MEDIA_BYTES


def is_urgent(size: int, shown: Sequence[Step], limits: Limits) -> bool:
    """Whether the provider would refuse the view as it is."""
    return size > limits.free or (len(shown) > 1 and _too_many_media(shown))


def is_due(
    size: int, steps: Sequence[Step], last: Fold | None, limits: Limits, idle: float
) -> bool:
    """Whether to fold a view of this size, `idle` seconds after the one before."""
    if last is None:
        return size > limits.budget
    grown, since = size - last.after, steps[last.through :]
    # A fold that had to keep a large step is not repeated for the sake of one short message.
    if size > max(limits.budget, last.tokens + limits.budget * LEAST_TAIL_SHARE):
        return grown > limits.budget / 8 or len(since) > 2
    if grown < limits.budget * LEAST_GROWTH or last.growth > 1:
        return False
    if idle > CACHE_LIFE:  # the whole view is written again anyway, so the fold is free
        return True
    # Each call pays to read the tail, and a fold pays once to write a checkpoint. The sum is least
    # when the two are equal. A fold can also lose something, so it waits a little longer than that,
    # and longest in the middle of a task.
    rent = sum(step.tokens * later for later, step in enumerate(reversed(since)))
    patience = BETWEEN_TASKS if steps[-1].typed else WITHIN_A_TASK
    return rent > patience * limits.rewrite * last.tokens


def is_mostly_words(size: int, steps: Sequence[Step], head: int, limits: Limits) -> bool:
    """Whether so much of a view is the user's words that a fold would be written only to be refused."""
    kept = sum(
        step.tokens * min(OLD_PASTE / len(step.typed), 1) + min(steps[at - 1].tokens, QUESTION)
        for at, step in enumerate(steps[head:], head)
        if step.typed and not step.calls
    )
    return min(kept, limits.window / 2) > size * MOST_LEFT**2  # with a margin for the records


def first_kept(tail: Sequence[Step], limits: Limits, latest: int | None = None) -> int:
    """The number of the oldest step that stays whole: the newest and a few small ones, or `latest`."""
    room, at = limits.budget * KEPT_SHARE, len(tail) - 1
    while (
        at > 1 and (room := room - tail[at - 1].tokens) > 0 and not _too_many_media(tail[at - 1 :])
    ):
        at -= 1
    at = at if latest is None else max(min(latest - tail[0].number, len(tail) - 1), 0)
    while at and _splits_a_call(tail, at):
        at -= 1
    return tail[at].number


def _splits_a_call(tail: Sequence[Step], at: int) -> bool:
    late = {result.id for step in tail[at:] for result in step.strays}
    return any(call.id in late for step in tail[:at] for call in step.calls)
