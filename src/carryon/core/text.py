"""Small operations on text from a conversation."""

import json
import re
import string
from collections.abc import Iterator, Set
from typing import Any

from carryon.core.tokens import estimate

# It starts with one class of characters, which the engine can scan for quickly.
_ESCAPES = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
    r"(?:(?<=\x1b)(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)))?"
)
_OUR_TAGS = re.compile(r"<(?=/?(?:checkpoint(?![\w-])|carryon))", re.IGNORECASE)
_IN_WORDS = (string.ascii_letters + string.digits + "_.-").encode()
_SPACED = bytes(byte if byte in _IN_WORDS else ord(" ") for byte in range(256))
# A word that is not prose to its end: it has a digit, an underscore, an inner capital or a dot.
_NAME = re.compile(r" [.-]*+(?=[^ ]{5})((?:[A-Z-]++|[a-z]++(?![A-Z])|\.(?![A-Za-z]))*+[^ ]+)")


def printable(text: str) -> str:
    """The text without terminal escapes and control characters, tabs and newlines apart."""
    return _ESCAPES.sub("", text)


def defuse(text: str) -> str:
    """Data that can't open or close one of CarryOn's own blocks."""
    return _OUR_TAGS.sub(r"<\\", printable(text))


def prefixed(prefix: str, text: str, blanks: bool = False) -> list[str]:
    """Every line behind the prefix, so that no line can pass for another voice."""
    lines = text.splitlines() if blanks else filter(str.strip, text.splitlines())
    return [prefix + line if line else prefix.rstrip() for line in lines]


def typed(text: str) -> list[str]:
    return prefixed("user> ", text.strip("\r\n"), blanks=True)


def quoted(text: str) -> list[str]:
    return [
        "| " + line for line in defuse(text.replace("\r\n", "\n").replace("\r", "\n")).splitlines()
    ]


def one_line(text: str, limit: int = 200) -> str:
    flat = " ".join(defuse(text[: limit * 4]).split())
    return flat if len(flat) <= limit and len(text) <= limit * 4 else flat[:limit] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def clip(text: str, limit: int, step: int | None = None) -> str:
    """The start and end of a text, within `limit` characters, and where the rest is."""
    if len(text) <= limit + 60:  # the mark would be longer than what it replaces
        return text
    start = limit * 2 // 3
    where = f"; whole at #{step}" if step else ""
    cut = len(text) - limit
    return f"{text[:start]} [… {cut} characters cut{where} …] {text[cut + start :]}"


def clip_tokens(text: str, tokens: int, step: int | None = None) -> str:
    limit, clipped = len(text), text
    while limit and (size := estimate(clipped)) > tokens:
        limit = int(limit * max(tokens, 0) / size * 0.95)
        clipped = clip(text, limit, step)
    return clipped


def names_in(text: str) -> set[str]:
    """The identifiers, file names, numbers and hashes: what can't be guessed once out of view."""
    words = " " + text.encode(errors="replace").translate(_SPACED).decode()
    return {name for word in _NAME.findall(words) if len(name := word.rstrip(".-")) > 4}


def with_parts(names: Set[str]) -> set[str]:
    """`options.retry_limit` also shows `retry_limit`."""
    dotted = " ".join([name for name in names if "." in name])
    return names_in(dotted.replace(".", " ")).union(names) if dotted else set(names)


def has_whole(text: str, value: str, joiners: str = "") -> bool:
    """Whether a value stands whole in a text: "plan" is not in "plans", nor 120 in 1205.

    `joiners` also hold a word together, such as the dot in 0.2. A script that puts no spaces
    between its words has no edges to check, so only ASCII counts.
    """

    def goes_on(edge: str, beyond: str) -> bool:
        if not (edge.isascii() and edge.isalnum()):
            return False
        following = beyond[1:] if beyond[:1] in joiners else beyond[:1]
        return following.isascii() and following.isalnum()

    at = text.find(value) if value else -1
    while at >= 0:
        end = at + len(value)
        before, after = text[max(at - 2, 0) : at][::-1], text[end : end + 2]
        if not (goes_on(value[0], before) or goes_on(value[-1], after)):
            return True
        at = text.find(value, at + 1)
    return False


def line_at(text: str, at: int, limit: int) -> str:
    """The line that holds a position or, of one longer than `limit`, the whole words around it."""
    start, end = text.rfind("\n", 0, at) + 1, text.find("\n", at)
    line, at = text[start : end if end >= 0 else None].rstrip(), at - start
    if len(line) <= limit:
        return line
    first, last = max(at - limit // 3, 0), at + limit // 2
    first = line.rfind(" ", max(first - limit, 0), first) + 1 or max(first - limit, 0)
    last = max(line.find(" ", last, last + limit), 0) or last + limit
    return f"{'…' * bool(first)}{line[first:last]}{'…' * (last < len(line))}"


def is_scratch(path: str) -> bool:
    """Whether a file lies where no build or test would look."""
    return path.startswith("~") or path.rpartition("/")[0] == "/tmp" or "/.claude/" in path


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def as_json(value: Any, sort_keys: bool = False) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=sort_keys, separators=(",", ":"))


def json_or_text(text: str) -> Any:
    """The object or list that a text spells, or else the text."""
    if text.lstrip()[:1] not in ("{", "["):
        return text
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text
