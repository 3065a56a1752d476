"""The whole rows of a JSONL file that also has damaged ones.

A crash or a full disk leaves half a row, or a run of zero bytes. The client's next row is then
appended to it, on the same line, so a damaged line may still hold whole rows.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from carryon.logs.values import MAX_DEPTH, NoValue, value_at

type Row = dict[str, Any]

_OBJECT = re.compile(r'\{\s*"')
NOT_UTF8 = re.compile("[\udc80-\udcff]")  # what the decoder made of such bytes
_BEFORE_INNER_VALUE = (":", ",", "[", ": ", ", ")
_MOST_TRIES = MAX_DEPTH  # half a row has one open object for each level


class Sorted(NamedTuple):
    """Rows and causes, each with the number of its line."""

    rows: list[tuple[int, Row]]
    damage: list[tuple[int, str]]
    sound_lines: int


def sort(text: str) -> Sorted:
    rows, damaged = [], []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if line:
            try:
                rows.append((number, _only_row(line)))
            except NoValue as error:
                damaged.append((number, line, str(error)))
    sound_lines = len(rows)
    shapes = {frozenset(row) for _, row in rows}
    for number, line, _ in damaged:
        rows += [(number, row) for row in _rows_within(line, shapes)]
    rows.sort(key=lambda numbered: numbered[0])
    return Sorted(rows, [(number, cause) for number, _, cause in damaged], sound_lines)


def _only_row(line: str) -> Row:
    if NOT_UTF8.search(line):
        raise NoValue("not UTF-8 text", 0)
    value, end = value_at(line, 0)
    if not isinstance(value, dict):
        raise NoValue("not a JSON object", 0)
    if end < len(line):
        raise NoValue("more text follows the row", end)
    return value


def _rows_within(line: str, shapes: set[frozenset[str]]) -> Iterator[Row]:
    """An object that stands where a part of the torn row could must have another row's keys."""
    at = tries = 0
    while tries < _MOST_TRIES and (found := _OBJECT.search(line, at)):
        start = found.start()
        try:
            row, at = value_at(line, start)
        except NoValue:
            at, tries = found.end(), tries + 1
            continue
        may_be_inner = line.endswith(_BEFORE_INNER_VALUE, 0, start)
        is_row = not may_be_inner or (at == len(line) and frozenset(row) in shapes)
        if is_row and not NOT_UTF8.search(line, start, at):
            yield row
