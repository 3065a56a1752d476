"""The baselines that need no model. Each maps a history to what is sent."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence

from carryon import wire
from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.logs.run import Run
from carryon.wire.blocks import blocks_of, type_of, without
from carryon.wire.history import AppendOnly, History

type Viewer = Callable[[list[Json]], list[Json]]
CLEARED = "[cleared]"
MOST_SHRUNK = 200_000  # tokens


def histories(run: Run) -> Iterator[list[Json]]:
    """The history at each call. It is one list that grows, so that none is compared with the last."""
    history = AppendOnly()
    for call in run.calls:
        history += run.messages[len(history) : call.at]
        yield history


def compactions_before(run: Run, at: int) -> int:
    """How many of the agent's own compactions came before the reply at this message."""
    return bisect_right(run.compactions, at, key=lambda compaction: compaction.at)


def whole(history: list[Json]) -> list[Json]:
    return history


def recorded(run: Run) -> Viewer:
    """The whole history, until the agent's own compaction replaced it."""
    head = run.messages[: run.calls[0].at] if run.calls else []
    prompt = [message for message in head if message.get("role") == "system"]

    def view(history: list[Json]) -> list[Json]:
        made = compactions_before(run, len(history))
        if not made:
            return history
        last = run.compactions[made - 1]
        return [*prompt, *last.replacement, *history[last.at :]]

    return view


class _InBatches:
    """Past the budget, shrink all but the newest half of it. Cutting seldom keeps the cache warm."""

    def __init__(self, budget: int, shrink: Callable[[History, Step], list[Json]]) -> None:
        self._budget, self._shrink = budget, shrink
        self._known = History("")
        self._shrunk: deque[tuple[list[Json], int]] = deque()  # steps, each with its tokens
        self._older: list[Json] = []  # their messages
        self._cut = 0  # steps before the first that is whole

    def __call__(self, history: list[Json]) -> list[Json]:
        known = self._known
        known.update(history)
        steps = known.steps[max(self._cut, known.head) :]
        if sum(step.tokens for step in steps) > self._budget:
            self._cut_at(steps, self._first_whole(steps))
        if not self._cut:
            return history
        return history[: known.head_end] + self._older + history[known.steps[self._cut].start :]

    def _first_whole(self, steps: Sequence[Step]) -> int:
        left, reply = sum(step.tokens for step in steps), 0
        for at, step in enumerate(steps):
            if step.role == "agent":
                reply = at
                if left <= self._budget / 2:
                    break
            left -= step.tokens
        return reply

    def _cut_at(self, steps: Sequence[Step], keep: int) -> None:
        known, shrunk = self._known, self._shrunk
        for step in steps[:keep]:
            if messages := self._shrink(known, step):
                shrunk.append((messages, sum(wire.read(message).tokens for message in messages)))
        # Shrunk steps add up too, and in the end the oldest must go for the rest to fit a window.
        size = sum(tokens for _, tokens in shrunk)
        most = MOST_SHRUNK if size <= MOST_SHRUNK else MOST_SHRUNK / 2
        while size > most:
            size -= shrunk.popleft()[1]
        self._older = [message for messages, _ in shrunk for message in messages]
        self._cut = steps[keep].number - 1


def window(budget: int) -> Viewer:
    """Drop the oldest steps."""
    return _InBatches(budget, lambda known, step: [])


def _cleared(message: Json, is_output: bool) -> Json:
    if "parts" in message:
        return {**message, "parts": [_cleared_part(part) for part in message["parts"]]}
    if message.get("role") == "tool" or is_output:
        return {**message, "content": CLEARED}
    if "output" in message:
        return {**message, "output": CLEARED}
    content = blocks_of(message.get("content"))
    if "tool_result" not in map(type_of, content):
        return message
    return {**message, "content": [_cleared_block(block) for block in content]}


def _cleared_part(part: Json) -> Json:
    if not (result := part.get("functionResponse")):
        return part
    return {"functionResponse": {**without(result, "parts"), "response": {"output": CLEARED}}}


def _cleared_block(block: Json) -> Json:
    return {**block, "content": CLEARED} if type_of(block) == "tool_result" else block


def clearing(budget: int) -> Viewer:
    """Replace the oldest tool results with a mark."""

    def shrink(known: History, step: Step) -> list[Json]:
        return [
            _cleared(known.sources[at], step.role == "agent" and known.messages[at].role == "user")
            for at in range(step.start, step.end)
        ]

    return _InBatches(budget, shrink)
