"""The baselines that need no model. Each maps a history to what is sent."""

from collections.abc import Callable, Sequence

from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.logs.run import Run
from carryon.wire.blocks import blocks_of, type_of
from carryon.wire.history import History

type Viewer = Callable[[list[Json]], list[Json]]
CLEARED = "[cleared]"


def recorded(run: Run) -> Viewer:
    """The whole history, until the agent's own compaction replaced it."""
    prompt = [
        m for m in run.messages[: run.calls[0].at if run.calls else 0] if m.get("role") == "system"
    ]

    def view(history: list[Json]) -> list[Json]:
        last = next((c for c in reversed(run.compactions) if c.at <= len(history)), None)
        return [*prompt, *last.replacement, *history[last.at :]] if last else history

    return view


def _in_batches(budget: int, shrink: Callable[[History, Sequence[Step]], list[Json]]) -> Viewer:
    """Past the budget, shrink all but the newest half of it. Cutting seldom keeps the cache warm."""
    known = History("")
    last: list[Json] = []
    shrunk: list[Json] = []
    cut = 0  # steps before the first that is whole

    def view(history: list[Json]) -> list[Json]:
        nonlocal cut, last
        # Lists compare by identity first, which is far quicker than a comparison with copies.
        known.update(history, only_grew=history[: len(last)] == last)
        last = list(history)
        steps = known.steps[max(cut, known.head) :]
        size = sum(step.tokens for step in steps)
        if size > budget:
            replies = [at for at, step in enumerate(steps) if step.role == "agent"]
            sizes = (at for at in replies if sum(step.tokens for step in steps[at:]) <= budget / 2)
            keep = next(sizes, replies[-1])
            shrunk.extend(shrink(known, steps[:keep]))
            cut = steps[keep].number - 1
        if not cut:
            return history
        return [*history[: known.head_end], *shrunk, *history[known.steps[cut].start :]]

    return view


def window(budget: int) -> Viewer:
    """Drop the oldest steps."""
    return _in_batches(budget, lambda known, old: [])


def _cleared(message: Json, is_output: bool) -> Json:
    if message.get("role") == "tool" or is_output:
        return {**message, "content": CLEARED}
    if "output" in message:
        return {**message, "output": CLEARED}
    content = blocks_of(message.get("content"))
    if "tool_result" not in map(type_of, content):
        return message
    cleared = [{**b, "content": CLEARED} if type_of(b) == "tool_result" else b for b in content]
    return {**message, "content": cleared}


def clearing(budget: int) -> Viewer:
    """Replace the oldest tool results with a mark."""

    def shrink(known: History, old: Sequence[Step]) -> list[Json]:
        return [
            _cleared(known.sources[at], step.role == "agent" and known.messages[at].role == "user")
            for step in old
            for at in range(step.start, step.end)
        ]

    return _in_batches(budget, shrink)
