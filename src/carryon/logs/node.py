"""Checked access to a log's JSON, so that a wrong shape is reported with its place."""

import re
from datetime import UTC, datetime
from typing import Any

from carryon.errors import LogError

_DIGITS = re.compile(r"[0-9]{1,18}")  # a converter may have written a count as text
_LATEST = 2**34  # seconds; Windows can't format times much later, or any before the epoch
_MILLISECONDS_FROM = 1e11  # no time in seconds is this large, and JavaScript counts in ms
_NAMES: dict[type, str] = {
    dict: "an object",
    list: "a list",
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    type(None): "null",
}


class RowError(LogError):
    """One row has the wrong shape. The others may be sound."""

    def __init__(self, row: str, problem: str) -> None:
        super().__init__(f"{row}: {problem}")
        self.row = row


class Node:
    """A JSON object that knows where it stands. A null field counts as a missing one."""

    __slots__ = ("data", "path", "row")

    def __init__(self, data: Any, row: str, path: str = "") -> None:
        if not isinstance(data, dict):
            subject = f"`{path}`" if path else "the row"
            raise RowError(row, f"{subject} should be an object, not {_NAMES[type(data)]}")
        self.data: dict[str, Any] = data
        self.row = row
        self.path = path

    def get[T](self, key: str, kind: type[T]) -> T | None:
        value = self.data.get(key)
        if value is None or type(value) is kind:
            return value
        raise self.error(key, f"should be {_NAMES[kind]}, not {_NAMES[type(value)]}")

    def need[T](self, key: str, kind: type[T]) -> T:
        value = self.get(key, kind)
        if value is None:
            raise self.error(key, "is missing")
        return value

    def one_of(self, key: str, *choices: str) -> str:
        value = self.need(key, str)
        if value not in choices:
            raise self.error(key, f"is {value[:40]!r}, not one of {', '.join(choices)}")
        return value

    def holds(self, key: str, kind: type) -> bool:
        return type(self.data.get(key)) is kind

    def flag(self, key: str) -> bool:
        return self.data.get(key) is True

    def text(self, key: str) -> str:
        return self.get(key, str) or ""

    def count(self, key: str) -> int:
        value = self.data.get(key)
        if isinstance(value, float) and value.is_integer():
            return int(value)
        if isinstance(value, str) and _DIGITS.fullmatch(value):
            return int(value)
        return self.get(key, int) or 0

    def child(self, key: str) -> Node:
        value = self.data.get(key)
        return Node({} if value is None else value, self.row, self._path_to(key))

    def children(self, key: str) -> list[Node]:
        path = self._path_to(key)
        items = self.get(key, list) or []
        return [Node(item, self.row, f"{path}[{index}]") for index, item in enumerate(items)]

    def parts(self, key: str) -> list[Node]:
        """Content that is either a string or a list of blocks, as blocks."""
        if self.holds(key, str):
            return [Node({"type": "text", "text": self.data[key]}, self.row, self._path_to(key))]
        return self.children(key)

    def time(self, key: str) -> float | None:
        """Seconds since the epoch. An unreadable time is no reason to refuse a log."""
        value = self.data.get(key)
        try:
            if isinstance(value, int | float):
                seconds = value / 1000 if value > _MILLISECONDS_FROM else float(value)
            else:
                moment = datetime.fromisoformat(str(value))
                seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except ValueError, OverflowError:
            return None
        return seconds if 0 <= seconds < _LATEST else None

    def error(self, key: str, problem: str) -> RowError:
        return RowError(self.row, f"`{self._path_to(key)}` {problem}")

    def _path_to(self, key: str) -> str:
        return f"{self.path}.{key}" if self.path else key
