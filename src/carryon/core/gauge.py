"""What the provider has shown about a conversation's tokens and its window."""

import math

from carryon.core.policy import USABLE, Limits

LEAST_MEASURED = 2_000  # estimated tokens; in a smaller request, the provider's additions dominate
LEAST_SCALE, MOST_SCALE = 0.8, 4.0
DENSEST_TEXT = 2.0  # real tokens for each estimated one; faster growth is not that of visible text
AFTER_OVERFLOW = 0.8  # of a request that was too long
MOST_REPLY = 0.25  # of the window; clients ask for more room than a reply ever takes


class Gauge:
    """It is not stored, so it only ever brings a fold forward to keep to a budget or a window."""

    def __init__(self) -> None:
        self.scale = 1.0  # real tokens for each estimated one
        self.window = 0  # as an error named it
        self.ceiling = math.inf  # in estimated tokens, below a request that was too long
        self._fold = -1  # the fold that the last report came after, by its newest step
        self._first = (0, 0)  # the estimated and real tokens of the first view reported since then
        self._hidden = 0.0  # real tokens

    def reported(self, estimated: int, real: int, fold: int) -> None:
        """`fold` is the newest step that the conversation's last fold saw, or 0."""
        if fold != self._fold or estimated < self._first[0]:
            self._fold, self._first = fold, (estimated, real)
        first_estimated, first_real = self._first
        # Only growth counts, since a prompt that CarryOn is never shown is no reason to fold.
        explained = first_real + (estimated - first_estimated) * DENSEST_TEXT
        self._hidden = max(real - explained, 0)
        if estimated > LEAST_MEASURED:
            self.scale = min(max((real - self._hidden) / estimated, LEAST_SCALE), MOST_SCALE)

    def hidden(self, fold: int) -> int:
        """Reasoning since that fold which is billed though no message shows it, as an estimate."""
        return round(self._hidden / self.scale) if fold == self._fold else 0

    def overflowed(self, estimated: int, window: int | None) -> None:
        self.window = window or self.window
        self.ceiling = min(self.ceiling, estimated * AFTER_OVERFLOW)

    def limits(self, budget: float, window: int, fixed: int = 0, reply: int = 0) -> Limits:
        """`fixed` counts the system prompt, tools and head; `reply` the room asked for output."""
        window = self.window or window
        usable = (window * USABLE - min(reply, window * MOST_REPLY)) / self.scale
        free = max(int(min(usable, self.ceiling)) - fixed, 0)
        return Limits(min(int(budget / self.scale), free), free, int(window / self.scale))
