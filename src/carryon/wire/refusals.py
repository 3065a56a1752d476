"""The providers' errors that a fold can cure."""

import re
from http import HTTPStatus

from msgspec import Struct

from carryon.wire import anthropic
from carryon.wire.table import FORMATS

STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.CONTENT_TOO_LARGE, HTTPStatus.UNPROCESSABLE_CONTENT)
_THOUSANDS_COMMA = re.compile(r"(?<=\d),(?=\d{3})")


class Refusal(Struct, frozen=True):
    too_long: bool  # otherwise, signed thinking doesn't match the view
    window: int | None = None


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
