"""When a view must be folded, and how much of its tail to keep. `payoff` folds sooner."""

from collections.abc import Sequence

from msgspec import Struct

from carryon.core.entries import Fold
from carryon.core.steps import Step
from carryon.core.tokens import estimate

KEPT_SHARE = 0.01  # for the steps that stay whole, besides the newest
LEAST_TAIL_SHARE = 0.25  # left for the tail when the user's words make the checkpoint overflow
MOST_MEDIA_BYTES = 16_000_000  # half of the smallest request limit among the providers
MOST_MEDIA = 80  # Anthropic takes 100 images in a request
USABLE = 0.85  # of the window; the rest covers the estimate's error
LEAST_GROWTH = 1 / 8  # of the budget, between two folds that come close together
CLOSE_STEPS = 2  # a reply and a message
GROWTH, MOST_GROWTH = 2.0, 4.0  # of the budget, each time that the agent re-reads, and in all
MOST_LEFT = 0.9  # of the view; a fold that saves less is not worth a new cache
OLD_PASTE = 2_000  # characters of each user message that a checkpoint keeps, however crowded
QUESTION = 30  # tokens of the reply before it, likewise


class Limits(Struct, frozen=True):
    budget: int  # for checkpoint and tail together
    free: int  # what the model's window leaves for them
    window: int


def _too_many_media(steps: Sequence[Step]) -> bool:
    sizes = [len(item.spelled) for step in steps for item in step.media]
    return len(sizes) > MOST_MEDIA or sum(sizes) > MOST_MEDIA_BYTES


def is_urgent(size: int, shown: Sequence[Step], limits: Limits) -> bool:
    """Whether the provider would refuse the view as it is."""
    return size > limits.free or (len(shown) > 1 and _too_many_media(shown))


def is_over(size: int, tail: Sequence[Step], last: Fold | None, limits: Limits) -> bool:
    """Whether a view has outgrown the budget. `tail` is the steps since the last fold."""
    if last is None:
        return size > limits.budget
    if size <= max(limits.budget, last.tokens + limits.budget * LEAST_TAIL_SHARE):
        return False
    # A fold that had to keep a large step is not repeated for the sake of one short message.
    return size - last.after > limits.budget * LEAST_GROWTH or len(tail) > CLOSE_STEPS


def _words_kept(step: Step) -> float:
    tokens = estimate(step.typed) if step.media else step.tokens  # a fold does remove a picture
    return tokens * min(OLD_PASTE / len(step.typed), 1)


def is_mostly_words(size: int, steps: Sequence[Step], head: int, limits: Limits) -> bool:
    """Whether so much of a view is the user's words that a fold would be written only to be refused."""
    kept = sum(
        _words_kept(step) + min(steps[at - 1].tokens, QUESTION)
        for at, step in enumerate(steps[head:], head)
        if step.typed and not step.calls
    )
    return min(kept, limits.window / 2) > size * MOST_LEFT**2  # with a margin for the records


def first_kept(tail: Sequence[Step], limits: Limits, latest: int | None = None) -> int:
    """The number of the oldest step that stays whole: the newest and a few small ones, or `latest`."""
    room, at = limits.budget * KEPT_SHARE, len(tail) - 1
    while at > 1:
        room -= tail[at - 1].tokens
        if room <= 0 or _too_many_media(tail[at - 1 :]):
            break
        at -= 1
    if latest is not None:
        at = max(min(latest - tail[0].number, len(tail) - 1), 0)
    while at and _splits_a_call(tail, at):
        at -= 1
    return tail[at].number


def _splits_a_call(tail: Sequence[Step], at: int) -> bool:
    late = {result.id for step in tail[at:] for result in step.strays}
    return any(call.id in late for step in tail[:at] for call in step.calls)
