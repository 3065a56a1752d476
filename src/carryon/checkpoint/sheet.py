"""A checkpoint in the making: which records it shows, with which excerpts, and the room left."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from carryon.checkpoint.copies import UNPLACED
from carryon.checkpoint.describe import Describer
from carryon.checkpoint.pool import IN_PROSE, IN_SCRIPT, Home
from carryon.core.records import File, Record
from carryon.core.text import defuse, names_in, prefixed, quoted
from carryon.core.tokens import estimate


def tokens_of(lines: Iterable[str]) -> int:
    return estimate("\n".join(lines)) + 1


class Sheet:
    def __init__(self, describer: Describer, room: int) -> None:
        self.describer = describer
        self.room = room
        self._latest: dict[type, list[Any]] = {}
        self.names: set[str] = set()  # those that the view shows
        self.shown: dict[str, list[str]] = {}
        self.file_lines: dict[str, dict[int, str]] = defaultdict(dict)
        self._excerpts: dict[str, list[Home]] = defaultdict(list)
        self._fixed: dict[str, list[str]] = defaultdict(list)

    def latest[R: Record](self, kind: type[R]) -> list[R]:
        """The records of one kind, the latest first."""
        if kind not in self._latest:
            records = self.describer.records.warm(kind)
            self._latest[kind] = sorted(records, key=lambda record: record.steps[-1])[::-1]
        return list(self._latest[kind])

    def _charge(self, lines: list[str], tokens: int) -> None:
        self.names |= names_in("\n".join(lines))
        self.room -= tokens

    def add(self, section: str, lines: list[str]) -> None:
        """Lines that stand in a section as they are, in the order added."""
        if lines:
            self._charge(lines, tokens_of(lines))
            self._fixed[section] += lines

    def show(self, record: Record, length: int, most: float) -> int:
        """Show a record, or more of it, if that takes at most `most` tokens. Returns what it took."""
        return self._replace(record.key, self.describer.lines(record, length), most)

    def _replace(self, key: str, lines: list[str], most: float) -> int:
        more = tokens_of(lines) - (tokens_of(self.shown[key]) if key in self.shown else 0)
        if not 0 < more <= min(most, self.room):
            return 0
        self.shown[key] = lines
        self._charge(lines, more)
        return more

    def warn(self, file: File, lines: list[str], most: float) -> int:
        """Show a file with its warnings, if that takes at most `most` tokens. Returns what it took."""
        shown = [
            *(self.shown.get(file.key) or self.describer.lines(file, 0)),
            *quoted("\n".join(lines)),
        ]
        return self._replace(file.key, shown, most)

    def quote_file(self, key: str, lines: dict[int, str], cost: int) -> None:
        self.file_lines[key] |= lines
        self.room -= cost

    def quoted_steps(self, key: str) -> list[int]:
        """The step of each line of output that a record has."""
        return [home.step for home in self._excerpts.get(key, ())]

    def quote(self, home: Home, cost: int) -> None:
        self._excerpts[home.key].append(home)
        self.room -= cost

    def sections(self) -> dict[str, list[str]]:
        sections = defaultdict(list, {name: list(lines) for name, lines in self._fixed.items()})
        records = self.describer.records
        for record in sorted(map(records.__getitem__, self.shown), key=lambda r: -r.step):
            lines = sections[record.section]
            lines += self.shown[record.key]
            lines += self._file_excerpts(record.key) + self._other_excerpts(record)
        return sections

    def _file_excerpts(self, key: str) -> list[str]:
        numbers = self.file_lines.get(key, {})
        lines = []
        for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]):
            found = [number for _, number in run]
            lines.append(f"@{found[0]}" if found[0] < UNPLACED else "@?")
            lines += quoted("".join(numbers[number] + "\n" for number in found))
        return lines

    def _other_excerpts(self, record: Record) -> list[str]:
        lines, last = [], None
        for home in sorted(
            self._excerpts.get(record.key, ()), key=lambda h: (h.step, -h.origin, h.at)
        ):
            if home.origin == IN_PROSE:
                lines += prefixed("you> … ", defuse(home.text))
                continue
            if last != (home.origin, home.step):
                what = "the script" if home.origin == IN_SCRIPT else "its output"
                lines.append(f"Lines of {what}{f' at #{home.step}' * (home.step != record.step)}:")
            lines += quoted(home.text)
            last = home.origin, home.step
        return lines
