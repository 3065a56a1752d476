"""What the agent has seen of a file, with its own edits applied."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence, Set

from msgspec import Struct

from carryon.checkpoint.habits import Habit
from carryon.checkpoint.lines import (
    EDITED,
    FOUND,
    LONGEST_LINE,
    MOST_LINES,
    READ,
    UNPLACED,
    WRITTEN,
    CurrentLines,
    Line,
    Lines,
)
from carryon.core.text import names_in, with_parts
from carryon.core.tokens import estimate

__all__ = ["EDITED", "FOUND", "MOST_LINES", "READ", "UNPLACED", "WRITTEN", "Copy", "Line"]

LONGEST_NAMING = 400  # a longer line is data, and is not quoted for the sake of a name
STRETCH = 8  # lines that are kept or dropped together
_OPENING = re.compile(
    r"#{2,4} |[ \t]{0,4}(?:(?:export|pub|async|public|private|static|default) )*"
    r"(?:def|class|func|fn|function|type|interface|struct|enum)\b(?: \([^)]*\))? \w"
    r"|(?:export )?(?:const|var) \w"
)


class Stretch(Struct, frozen=True, gc=False):
    """Lines that are quoted together or not at all."""

    lines: dict[int, str]
    names: Set[str]
    tokens: int
    step: int
    origin: int
    distance: int  # in lines, to the nearest edit


class Copy:
    def __init__(self) -> None:
        self._current, self._remembered = CurrentLines(), Lines()
        self.touched = 0
        self.edits = Habit()
        self._stretches: list[Stretch] | None = None
        self._measured: dict[str, tuple[Set[str], int]] = {}  # most stretches outlive an edit

    @property
    def lines(self) -> dict[int, Line]:
        """Whole lines that nothing is known to have changed, by number. Only these are quoted."""
        return self._current.by_number

    @property
    def remembered(self) -> dict[int, Line]:
        """Every line as it was last seen or written, whatever may have changed it since."""
        return self._remembered.by_number

    def read(self, lines: Sequence[tuple[int, str]], step: int, origin: int) -> None:
        lines = [(n, text) for n, text in lines[:MOST_LINES] if len(text) <= LONGEST_LINE]
        self._stretches = None
        if origin != FOUND:
            self.touched = step
        self._current.read(lines, step, origin)
        self._remembered.read(lines, step, origin)

    def write(self, text: str | None, step: int) -> None:
        self._current, self._remembered = CurrentLines(), Lines()
        self.read(list(enumerate(text.rstrip("\n").split("\n"), 1)) if text else [], step, WRITTEN)
        self.edits.add(step)

    def edit(self, hunks: Sequence[tuple[str, str]], step: int, whole_lines: bool = False) -> int:
        """Returns the step at which the longest-unseen of the replaced lines was last seen."""
        oldest, self._stretches = step, None
        for old, new in hunks:
            self._current.edit(old, new, step, whole_lines)
            oldest = min(oldest, self._remembered.edit(old, new, step, whole_lines))
        self.touched = step
        self.edits.add(step)
        return oldest

    def doubt(self) -> None:
        """Something may have changed the file, and nothing shows how."""
        self._current, self._stretches = CurrentLines(), None

    def confirm(self, text: str) -> None:
        """The file's present text decides which lines are current, and where they stand."""
        self._current.by_number, self._stretches = self._remembered.found_in(text), None

    def stretches(self) -> list[Stretch]:
        if self._stretches is None:
            edits = sorted(number for number, line in self.lines.items() if line.origin == EDITED)
            edits = [-UNPLACED, *edits, max(self.lines, default=0) + UNPLACED]
            measured, self._measured, self._stretches = self._measured, {}, []
            for lines, last in self._runs():
                text, first = "\n".join(lines.values()), next(iter(lines))
                names, tokens = self._measured[text] = measured.get(text) or (
                    with_parts(names_in(text)),
                    estimate(text) + len(lines) // 2,
                )
                at = bisect(edits, first)
                distance = max(min(first - edits[at - 1], edits[at] - first - len(lines) + 1), 0)
                self._stretches.append(
                    Stretch(lines, names, tokens, last.step, last.origin, distance)
                )
        return self._stretches

    def _runs(self) -> Iterator[tuple[dict[int, str], Line]]:
        """Neighbouring lines that were last seen together, and the last of them.

        A line that opens a definition or a section stands alone. It outlines the file, and it is
        what an insertion quotes.
        """
        run: dict[int, str] = {}
        last, alone = None, False
        for number in sorted(self.lines):
            line = self.lines[number]
            opens = _OPENING.match(line.text) is not None
            if last and (
                opens
                or alone
                or len(run) >= STRETCH
                or number - 1 not in run
                or last.step != line.step
                or last.origin != line.origin
            ):
                yield run, last
                run = {}
            run[number] = line.text
            last, alone = line, opens
        if last:
            yield run, last
