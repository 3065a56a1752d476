"""The reply that ends an agent's turn. No later request holds it, so only its response shows it."""

from typing import Any

from carryon.core.messages import Json
from carryon.wire.history import plain
from carryon.wire.table import FORMATS


class Closing:
    """Takes a response, or its stream's events. Whatever it can't read, it ignores."""

    def __init__(self) -> None:
        self.makes_calls = False
        self._ended = False
        self._texts: list[str] = []

    def feed(self, event: Json) -> None:
        for format in FORMATS.values():
            try:
                progress = format.progress(event)
            except AttributeError, LookupError, TypeError:
                continue
            self._texts.append(progress.text if isinstance(progress.text, str) else "")
            self.makes_calls |= progress.calls
            self._ended |= progress.ends

    @property
    def so_far(self) -> str:
        return "".join(self._texts)

    @property
    def text(self) -> str:
        """Nothing until the reply is complete, and nothing if the agent has a call to answer."""
        return self.so_far if self._ended and not self.makes_calls else ""


def closing_text(response: Any) -> str:
    """The text of a whole response, JSON or an SDK's object, if it ends the agent's turn."""
    closing = Closing()
    try:
        closing.feed(plain(response))
    except TypeError, ValueError, RecursionError:
        return ""
    return closing.text
