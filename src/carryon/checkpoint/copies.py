"""What the agent has seen of a file, with its own edits applied."""

from collections import deque
from collections.abc import Sequence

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

__all__ = ["EDITED", "FOUND", "MOST_LINES", "READ", "UNPLACED", "WRITTEN", "Copy", "Line"]

MOST_EDITS = 8
LONGEST_NAMING = 400  # a longer line is data, and is not quoted for the sake of a name


class Copy:
    def __init__(self) -> None:
        self._current, self._remembered = CurrentLines(), Lines()
        self.touched = 0
        self.edits = Habit()
        # The latest edits' steps, each with its lines that the replaced text didn't have.
        self.added: deque[tuple[int, set[str]]] = deque(maxlen=MOST_EDITS)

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
        oldest = step
        for old, new in hunks:
            self.added.append((step, set(new.split("\n")) - set(old.split("\n"))))
            self._current.edit(old, new, step, whole_lines)
            oldest = min(oldest, self._remembered.edit(old, new, step, whole_lines))
        self.touched = step
        self.edits.add(step)
        return oldest

    def doubt(self) -> None:
        """Something may have changed the file, and nothing shows how."""
        self._current = CurrentLines()

    def confirm(self, text: str) -> None:
        """The file's present text decides which lines are current, and where they stand."""
        self._current.by_number = self._remembered.found_in(text)
