"""Load a file as rows: one for a JSON document, one a line for JSONL, one an item for a list."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from carryon.errors import LogError
from carryon.logs import torn
from carryon.logs.node import Node
from carryon.logs.packing import unpack
from carryon.logs.values import NoValue, value_at, without_half_pairs

UNKNOWN = "unknown format"
_CUT = "the compressed data is cut off"
_NEXT_VALUE = re.compile(r"[^ \t\r\n]")


class Log(NamedTuple):
    path: Path
    rows: list[Node]
    gaps: list[str]  # what couldn't be read, each with its place


def load(path: Path, label: str = "") -> Log:
    """`label` goes before each row's place, for a file that isn't the one that the user named."""
    data, is_cut = unpack(path)
    text, is_utf8 = _decoded(data)
    del data
    gaps = []
    try:
        if not is_utf8:
            raise _not_utf8(text)
        values = list(_values(text))
    except LogError as error:
        values, damage, sound_lines = torn.sort(text)
        # In a damaged document or another kind of file, a few lines may look like rows.
        if sound_lines < len(damage):
            if is_cut:
                raise LogError(f"{_CUT}, and too little is left to read") from None
            is_json = text.lstrip().startswith(("{", "[")) or sound_lines
            raise error if is_json else LogError(f"{UNKNOWN}: it does not start as JSON") from None
        gaps = [f"{label}line {line}: {cause}; left out" for line, cause in damage]
    if not values:
        raise LogError(f"{_CUT} before its first row" if is_cut else "the file is empty")
    if is_cut:
        gaps.insert(0, f"{label}{_CUT}, so any number of later rows may be missing")
    if len(values) == 1 and isinstance(items := values[0][1], list):
        places = [(f"{label}item {number}", item) for number, item in enumerate(items, 1)]
        return Log(path, [Node(item, place) for place, item in places], gaps)
    return Log(path, [Node(value, f"{label}line {line}") for line, value in values], gaps)


def opening(path: Path, most: int) -> Iterator[Node]:
    """The whole rows in about the first `most` bytes of a JSONL file."""
    text, _ = _decoded(unpack(path, most).data)
    return (Node(row, f"line {line}") for line, row in torn.sort(text).rows)


def _decoded(data: bytearray) -> tuple[str, bool]:
    # Windows PowerShell saves what is redirected, such as an export, as UTF-16.
    encoding = "utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig"
    try:
        return without_half_pairs(data.decode(encoding)), True
    except UnicodeDecodeError:
        return without_half_pairs(data.decode("utf-8-sig", "surrogateescape")), False


def _not_utf8(text: str) -> LogError:
    found = torn.NOT_UTF8.search(text)
    line = text.count("\n", 0, found.start() if found else 0) + 1
    return LogError(f"line {line}: not UTF-8 text; save the file as UTF-8")


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    line, start, end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        is_first = not end
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = value_at(text, start)
        except NoValue as error:
            # An unclosed row is only noticed on a later line; a document has just the one row.
            if is_first:
                line += text.count("\n", start, error.at)
            raise LogError(f"line {line}: {error}") from None
        is_only = is_first and not _NEXT_VALUE.search(text, end)
        if not (isinstance(value, dict) or (is_only and isinstance(value, list))):
            raise LogError(f"line {line}: not a JSON object")
        yield line, value
