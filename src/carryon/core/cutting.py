"""Noticing a server that cuts a long prompt and says nothing, as Ollama does.

Its reported usage is the only sign: the view grows, and the count doesn't. A wrong alarm would
shrink a conversation's window for good, so every other cause of a low count is ruled out first.
"""

from typing import NamedTuple

LEAST_WINDOW = 1_000  # tokens; a smaller count is a gateway's placeholder
LEAST_GROWTH = 200  # estimated tokens; less than this proves nothing
LEAST_COUNTED = 0.3  # of an estimate; no tokenizer needs fewer tokens for the same text
USUALLY_COUNTED = 0.8
LEAST_KEPT = 0.4  # of the window; Ollama keeps about half, or more
NEAR = 1.6  # the factor by which a count may differ from its estimate
STALLS = 2  # reports in a row


class Reading(NamedTuple):
    """One view, and what the server counted for it."""

    text: int  # estimated tokens, without reasoning
    reasoning: int  # which a server may drop at any turn, or never read
    real: int
    era: tuple[int, ...]  # readings of different eras can't be compared


class Cutting:
    def __init__(self) -> None:
        self.window = 0  # the most that the server has been seen to read
        self._whole: Reading | None = None  # the newest that grew as it should
        self._text = 0  # of the last reading
        self._stalls = 0

    @property
    def is_suspected(self) -> bool:
        return self._stalls > 0

    @property
    def is_proven(self) -> bool:
        return self._stalls >= STALLS

    def take(self, reading: Reading) -> None:
        self.window = max(self.window, reading.real)
        whole, added, self._text = self._whole, reading.text - self._text, reading.text
        if whole is None or whole.era != reading.era or reading.text < whole.text:
            self._whole, self._stalls = reading, 0
            return
        growth, counted = reading.text - whole.text, reading.real - whole.real
        if growth < LEAST_GROWTH:
            return
        if counted >= growth * LEAST_COUNTED:
            self._whole, self._stalls = reading, 0
            return
        is_unexplained = growth * USUALLY_COUNTED - counted > whole.reasoning
        is_windowful = reading.real >= max(LEAST_WINDOW, self.window * LEAST_KEPT)
        is_only_new = added / NEAR <= reading.real <= added * NEAR  # some leave out their cache
        is_cut = is_unexplained and is_windowful and not is_only_new
        self._stalls = self._stalls + 1 if is_cut else 0
