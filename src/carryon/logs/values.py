"""JSON text as values that the rest of CarryOn can walk and encode."""

import json
import re
from typing import Any

MAX_DEPTH = 200

_DECODER = json.JSONDecoder()
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# Escaped backslashes and whole pairs are matched too, so that the scan steps over them.
_ESCAPE = re.compile(
    r"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>ud[89a-f][0-9a-f]{2}))", re.I
)


class NoValue(Exception):
    """The text at `at` is not a value that can be used."""

    def __init__(self, cause: str, at: int) -> None:
        super().__init__(cause)
        self.at = at


def without_half_pairs(text: str) -> str:
    """Clients clip output in the middle of an emoji, and the half left over can't be encoded."""
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda match: r"\ufffd" if match["lone"] else match[0], text)


def value_at(text: str, start: int) -> tuple[Any, int]:
    """The value that starts here, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
        _check_depth(value)
    except RecursionError:
        raise NoValue(f"nested deeper than {MAX_DEPTH} levels", start) from None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise NoValue(f"damaged or cut-off JSON ({cause})", error.pos) from None
    except ValueError:
        raise NoValue("a number has too many digits", start) from None
    return value, end


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise RecursionError
