"""Counting what a series of requests sends, and how much of each repeats the one before."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, compress, count
from operator import ne

from carryon import wire
from carryon.core.messages import Json, Message, Opaque, Text, ToolCall, ToolResult, tokens_of
from carryon.core.text import strings_in
from carryon.wire.history import AppendOnly


def texts_in(message: Message) -> Iterator[str]:
    """All that a model can read in a message, apart from its own thinking."""
    for part in message.parts:
        if isinstance(part, Text | ToolResult):
            yield part.text
        elif isinstance(part, ToolCall):
            yield from strings_in(part.arguments)
        elif isinstance(part, Opaque):
            yield from strings_in(part.value)


def _alike(first: Sequence[object], second: Sequence[object]) -> int:
    """How many items two sequences start with in common."""
    differing = compress(count(), map(ne, first, second, strict=False))
    return next(differing, min(len(first), len(second)))


class Meter:
    """`known` and `hidden` are about a run's own messages, and go by their identity."""

    def __init__(
        self,
        known: Mapping[int, Message] | None = None,
        scale: float = 1.0,
        hidden: Mapping[int, int] | None = None,
    ) -> None:
        """A message counts as its estimate times `scale`, and the tokens that are hidden in it."""
        self.sent: list[int] = []  # tokens, for each call
        self.cached: list[int] = []  # those that start it just as they started the call before
        self.rewritten = False  # the last view doesn't continue the one before it
        self._known, self._scale, self._hidden = known or {}, scale, hidden or {}
        self._given: list[Json] = []
        self._last: list[Json] = []  # a copy of it
        self._whole: set[int] = set()  # the identities of its messages
        self._totals = [0]
        self._texts: list[str] = []

    def _read(self, source: Json) -> Message:
        return self._known.get(id(source)) or wire.read(source)

    def _tokens(self, source: Json, message: Message) -> int:
        return round(message.tokens * self._scale) + self._hidden.get(id(source), 0)

    def _unchanged(self, view: list[Json]) -> int:
        """How many messages start this view as they started the last."""
        only_grew = view is self._given and isinstance(view, AppendOnly)
        # Lists compare by identity first, so the usual case is quick.
        if only_grew or view[: len(self._last)] == self._last:
            return len(self._last)
        return _alike(self._last, view)

    def _shared(self, old: Json, new: Json) -> int:
        """A cache goes by blocks, so a head still counts when a checkpoint joins its message."""
        before, after = self._read(old), self._read(new)
        blocks = _alike(before.digests, after.digests)
        return round(sum(map(tokens_of, after.parts[:blocks])) * self._scale)

    def add(self, view: list[Json]) -> None:
        same = self._unchanged(view)
        self.rewritten = same < len(self._last)
        cached = self._totals[same]
        if self.rewritten and same < len(view):
            cached += self._shared(self._last[same], view[same])
        sources = view[same:]
        messages = [self._read(source) for source in sources]
        tokens = map(self._tokens, sources, messages, strict=True)
        self._totals[same:] = accumulate(tokens, initial=self._totals[same])
        self._texts[same:] = ["\n".join(texts_in(message)) for message in messages]
        self._whole.difference_update(map(id, self._last[same:]))
        self._whole.update(map(id, sources))
        self._given, self._last[same:] = view, sources
        self.sent.append(self._totals[-1])
        self.cached.append(cached)

    def absent(self, sources: Mapping[str, Json]) -> list[str]:
        """Which of these texts the last view lacks. Each comes with a message known to hold it."""
        doubtful = [text for text, source in sources.items() if id(source) not in self._whole]
        shown = self.text() if doubtful else ""
        return [text for text in doubtful if text not in shown]

    def text(self) -> str:
        return "\n".join(self._texts)
