"""Counting what a series of requests sends, and how much of it a prompt cache already holds."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, compress, count
from operator import ne

from carryon import wire
from carryon.core.messages import Json, Message, Opaque, Text, ToolCall, ToolResult
from carryon.core.text import strings_in


def texts_in(message: Message) -> Iterator[str]:
    """All that a model can read in a message, apart from its own thinking."""
    for part in message.parts:
        if isinstance(part, Text | ToolResult):
            yield part.text
        elif isinstance(part, ToolCall | Opaque):
            yield from strings_in(part.arguments if isinstance(part, ToolCall) else part.value)


class Meter:
    """The start that a request shares with the one before is cached. The cache never expires."""

    def __init__(self, known: Mapping[int, Message] | None = None) -> None:
        self.sent: list[int] = []  # for each call, in estimated tokens
        self.cached: list[int] = []
        self.rewritten = False  # the last view doesn't continue the one before it
        self._known = known or {}  # the run's own messages, by identity
        self._last: list[Json] = []
        self._whole: set[int] = set()  # the identities of its messages
        self._totals = [0]
        self._texts: list[str] = []

    def add(self, view: list[Json]) -> None:
        same = len(self._last)
        if view[:same] != self._last:  # the usual case is quick: lists compare by identity first
            same = next(compress(count(), map(ne, self._last, view, strict=False)), len(view))
        fresh = [self._known.get(id(message)) or wire.read(message) for message in view[same:]]
        self._totals[same:] = accumulate((m.tokens for m in fresh), initial=self._totals[same])
        self._texts[same:] = ("\n".join(texts_in(message)) for message in fresh)
        self._whole.difference_update(map(id, self._last[same:]))
        self._whole.update(map(id, view[same:]))
        self.rewritten = same < len(self._last)
        self._last[same:] = view[same:]
        self.sent.append(self._totals[-1])
        self.cached.append(self._totals[same])

    def absent(self, sources: Mapping[str, Json]) -> list[str]:
        """Which of these texts the last view lacks. Each comes with a message known to hold it."""
        doubtful = [text for text, source in sources.items() if id(source) not in self._whole]
        shown = self.text() if doubtful else ""
        return [text for text in doubtful if text not in shown]

    def text(self) -> str:
        return "\n".join(self._texts)
