"""The providers' errors that a fold can cure."""

import re
from http import HTTPStatus

from msgspec import Struct

from carryon.core.messages import Json
from carryon.wire import anthropic
from carryon.wire.blocks import field, objects_in
from carryon.wire.table import FORMATS

STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.CONTENT_TOO_LARGE, HTTPStatus.UNPROCESSABLE_CONTENT)
_OUT_OF_WINDOW = "model_context_window_exceeded"
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3})")


class Refusal(Struct, frozen=True):
    too_long: bool  # otherwise, signed thinking doesn't match the view
    window: int | None = None


def ran_out(event: Json) -> bool:
    """Whether a reply stopped at the window's end. Z.ai says so in place of an error."""
    choices = objects_in(event.get("choices"))
    reasons = [choice.get("finish_reason") for choice in choices]
    return _OUT_OF_WINDOW in (*reasons, event.get("stop_reason"), field(event, "delta.stop_reason"))


def refusal_in(text: str, status: int) -> Refusal | None:
    """Every format's wording is tried, since a gateway passes on another provider's error."""
    if anthropic.UNBOUND.search(text):
        return Refusal(too_long=False)
    says_so = any(format.TOO_LONG.search(text) for format in FORMATS.values())
    if status != HTTPStatus.CONTENT_TOO_LARGE and not says_so:
        return None
    text = _THOUSANDS_COMMA.sub("", text)
    for format in FORMATS.values():
        if named := format.WINDOW.search(text):
            return Refusal(too_long=True, window=int(named[1]))
    return Refusal(too_long=True)
