"""One current copy of what the agent has seen of a file, with its own edits applied."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set

from msgspec import Struct

from carryon.checkpoint.habits import Habit
from carryon.core.text import names_in, with_parts
from carryon.core.tokens import estimate

READ, FOUND, WRITTEN, EDITED = range(4)  # how a line came to be known
UNPLACED = 10**7  # lines whose place in the file is unknown are numbered from here
MOST_LINES = 4_000
LONGEST_LINE = 2_000
LONGEST_NAMING = 400  # a longer line is data, and is not quoted for the sake of a name
TELLING = 12  # characters; a shorter line may stand anywhere in a file
STRETCH = 8  # lines that are kept or dropped together
_OPENING = re.compile(
    r"#{2,4} |[ \t]{0,4}(?:(?:export|pub|async|public|private|static|default) )*"
    r"(?:def|class|func|fn|function|type|interface|struct|enum)\b(?: \([^)]*\))? \w"
    r"|(?:export )?(?:const|var) \w"
)


class Line(Struct, frozen=True, gc=False):
    text: str
    step: int
    origin: int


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
        self.lines: dict[int, Line] = {}
        self.touched = 0
        self.edits = Habit()
        self._stretches: list[Stretch] | None = None
        self._measured: dict[str, tuple[Set[str], int]] = {}  # most stretches outlive an edit

    def read(self, lines: Sequence[tuple[int, str]], step: int, origin: int) -> None:
        lines = [(n, text) for n, text in lines[:MOST_LINES] if len(text) <= LONGEST_LINE]
        self._stretches = None
        if origin != FOUND:
            self.touched = step
            self._realign(lines)
        for number, text in lines:
            old = self.lines.get(number)
            was_edited = old and old.text == text and (old.origin == EDITED or origin == FOUND)
            kept = old.origin if old and was_edited else origin
            self.lines[number] = Line(text, step, kept)
        if len(self.lines) > MOST_LINES:
            newest = sorted(self.lines.items(), key=lambda item: item[1].step)[-MOST_LINES:]
            self.lines = dict(newest)

    def _realign(self, lines: Sequence[tuple[int, str]]) -> None:
        """Follow lines that something else has moved, and drop loose copies of those now placed."""
        fresh = {text: number for number, text in lines if len(text) > 24}
        same = [(n, fresh[line.text]) for n, line in self.lines.items() if line.text in fresh]
        for number, _ in same:
            if number >= UNPLACED:
                del self.lines[number]
        moves = sorted((new - old, old) for old, new in same if old < UNPLACED)
        if len(moves) > 2 and (shift := moves[len(moves) // 2][0]):
            agreeing = [old for move, old in moves if move == shift]
            if len(agreeing) * 2 > len(moves):
                self._shift(agreeing[0], shift)

    def _shift(self, start: int, by: int) -> None:
        end = (start // UNPLACED + 1) * UNPLACED
        moved = {n + by: line for n, line in self.lines.items() if start <= n < end and n + by > 0}
        self.lines = {n: line for n, line in self.lines.items() if not start <= n < end} | moved

    def write(self, text: str | None, step: int) -> None:
        self.lines = {}
        self.read(list(enumerate(text.rstrip("\n").split("\n"), 1)) if text else [], step, WRITTEN)
        self.touched = step
        self.edits.add(step)

    def edit(self, hunks: Sequence[tuple[str, str]], step: int, whole_lines: bool = False) -> int:
        """Returns the step at which the longest-unseen of the replaced lines was last seen."""
        oldest, self._stretches = step, None
        for old, new in hunks:
            before, after = old.split("\n"), new.split("\n")
            start = self._find(before, whole_lines) if old else None
            if start is None:
                gone = {line for line in before if len(line.strip()) > TELLING}
                everywhere = bool(old) and not whole_lines  # it may replace every occurrence
                self.lines = {
                    n: line
                    for n, line in self.lines.items()
                    if line.text not in gone and not (everywhere and old in line.text)
                }
                start = (max(self.lines, default=0) // UNPLACED + 1) * UNPLACED
            else:
                end = start + len(before)
                pieces = [self.lines.pop(start + at, None) for at in range(len(before))]
                oldest = min([oldest, *(piece.step for piece in pieces if piece)])
                whole = "\n".join(
                    p.text if p else text for p, text in zip(pieces, before, strict=True)
                )
                after = whole.replace(old, new, 1).split("\n")
                if len(after) != len(before):
                    self._shift(end, len(after) - len(before))
            for number, text in enumerate(after[:MOST_LINES], start):
                if len(text) <= LONGEST_LINE:
                    self.lines[number] = Line(text, step, EDITED)
        self.touched = step
        self.edits.add(step)
        return oldest

    def _find(self, wanted: list[str], whole_lines: bool) -> int | None:
        """Where these lines start, if only one place fits. Some of them may be unseen."""
        longest = max(range(len(wanted)), key=lambda at: len(wanted[at]))
        last = len(wanted) - 1

        def fits(at: int, line: Line) -> bool:
            if last == 0 and not whole_lines:
                return wanted[at] in line.text
            if at in (0, last) and not whole_lines:
                return (line.text.startswith if at else line.text.endswith)(wanted[at])
            return line.text == wanted[at]

        starts = [n - longest for n, line in self.lines.items() if wanted[longest] in line.text]
        fitting = defaultdict(list)  # by the characters that agree
        for start in starts:
            seen = [(at, line) for at in range(last + 1) if (line := self.lines.get(start + at))]
            if all(fits(at, line) for at, line in seen):
                fitting[sum(len(wanted[at].strip()) for at, _ in seen)].append(start)
        best = max(fitting, default=0)
        # A patch may follow a mere closing brace, which unseen parts of the file have too.
        is_sure = len(fitting[best]) == 1 and (best > TELLING or not whole_lines)
        return fitting[best][0] if is_sure else None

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
