"""The providers' errors that a fold can cure."""

import re

from msgspec import Struct

STATUSES = (400, 413, 422)
_TOO_LONG = re.compile(
    r"prompt is too long|input is too long|request_too_large|context[ _](length|window|size|limit)"
    r"|maximum prompt length|exceeds the maximum number of tokens",
    re.I,
)
_WINDOW = re.compile(
    r"> (\d{1,9}) maximum|(?:context limit: \d+ \+ \d+ > |maximum (?:context|prompt) length (?:is|of) "
    r"|context size \(|tokens allowed \(|limit of )(\d{4,9})",
    re.I,
)
_SIGNATURE = re.compile(r"bound to a different conversation|invalid `?signature`? in", re.I)


class Refusal(Struct, frozen=True):
    too_long: bool  # otherwise, signed thinking doesn't match the view
    window: int | None = None


def refusal_in(text: str, status: int) -> Refusal | None:
    if _SIGNATURE.search(text):
        return Refusal(too_long=False)
    if status != 413 and not _TOO_LONG.search(text):
        return None
    named = _WINDOW.search(re.sub(r"(?<=\d),(?=\d{3})", "", text))
    return Refusal(True, int(next(filter(None, named.groups()))) if named else None)
