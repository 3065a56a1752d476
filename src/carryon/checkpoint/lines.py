"""Some of a file's lines, by number, as reads and edits leave them."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median_low

from msgspec import Struct

READ, FOUND, WRITTEN, EDITED = range(4)  # how a line came to be known
UNPLACED = 10**7  # each run of lines whose place is unknown is numbered from a multiple of this
MOST_LINES = 4_000
LONGEST_LINE = 2_000
TELLING = 12  # characters; a shorter line may stand anywhere in a file
DISTINCT = 24  # characters; a longer line that turns up elsewhere has moved
FEWEST_MOVED = 3  # lines that must agree on a move


class Line(Struct, frozen=True, gc=False):
    text: str
    step: int
    origin: int


class Lines:
    """It keeps what it can: where an edit's place is unknown, its new text stands apart."""

    ENOUGH = TELLING  # characters that must agree, to place an edit of partly unseen lines

    def __init__(self) -> None:
        self.by_number: dict[int, Line] = {}

    def read(self, lines: Sequence[tuple[int, str]], step: int, origin: int) -> None:
        self._realign(lines, origin)
        known = self.by_number
        for number, text in lines:
            old = known.get(number)
            if old and old.text == text and (old.origin == EDITED or origin == FOUND):
                known[number] = Line(text, step, old.origin)
            else:
                known[number] = Line(text, step, origin)
        if len(known) > MOST_LINES:
            self.by_number = dict(
                sorted(known.items(), key=lambda item: item[1].step)[-MOST_LINES:]
            )

    def _realign(self, lines: Sequence[tuple[int, str]], origin: int) -> None:
        """Follow lines that something else has moved, and drop loose copies of those now placed."""
        if origin == FOUND:
            return
        fresh = {text: number for number, text in lines if len(text) > DISTINCT}
        same = [(n, fresh[line.text]) for n, line in self.by_number.items() if line.text in fresh]
        for number, _ in same:
            if number >= UNPLACED:
                del self.by_number[number]
        moves = {old: new - old for old, new in same if old < UNPLACED}
        if len(moves) >= FEWEST_MOVED and (shift := median_low(moves.values())):
            agreeing = [old for old, move in moves.items() if move == shift]
            if len(agreeing) > len(moves) / 2:
                self._shift(min(agreeing), shift)

    def _shift(self, start: int, by: int) -> None:
        following = range(start, (start // UNPLACED + 1) * UNPLACED)
        lines = self.by_number.items()
        moved = {n + by: line for n, line in lines if n in following and n + by > 0}
        self.by_number = {n: line for n, line in lines if n not in following} | moved

    def _apart(self) -> int:
        """A number from which lines of unknown place can be put."""
        return (max(self.by_number, default=0) // UNPLACED + 1) * UNPLACED + MOST_LINES

    def _put(self, start: int, texts: Sequence[str], step: int) -> None:
        for number, text in enumerate(texts[:MOST_LINES], start):
            if len(text) <= LONGEST_LINE:
                self.by_number[number] = Line(text, step, EDITED)

    def _places(self, wanted: list[str], whole_lines: bool) -> dict[int, list[int]]:
        """Where these lines may start, by the characters that agree. Some lines may be unseen."""
        longest = max(range(len(wanted)), key=lambda at: len(wanted[at]))
        last = len(wanted) - 1

        def fits(at: int, line: Line) -> bool:
            if whole_lines or 0 < at < last:
                return line.text == wanted[at]
            if last == 0:
                return wanted[at] in line.text
            return line.text.startswith(wanted[at]) if at else line.text.endswith(wanted[at])

        known, places = self.by_number, defaultdict(list)
        for start in [n - longest for n, line in known.items() if wanted[longest] in line.text]:
            seen = [at for at in range(last + 1) if start + at in known]
            if all(fits(at, known[start + at]) for at in seen):
                places[sum(len(wanted[at].strip()) for at in seen)].append(start)
        return places

    def _find(self, wanted: list[str], whole_lines: bool) -> int | None:
        places = self._places(wanted, whole_lines)
        best = max(places, default=0)
        if len(places[best]) != 1:
            return None
        (start,) = places[best]
        # A mere closing brace may agree, which unseen parts of the file have too.
        if not all(start + at in self.by_number for at in range(len(wanted))):
            return start if best > self.ENOUGH else None
        # An edit tool requires a single match. A patch takes the first.
        return start if best > TELLING or not whole_lines else None

    def edit(self, old: str, new: str, step: int, whole_lines: bool) -> int:
        """Returns the step at which the longest-unseen of the replaced lines was last seen."""
        start = self._find(old.split("\n"), whole_lines) if old else None
        if start is None:
            self._edit_somewhere(old, new, step, whole_lines)
            return step
        covered = range(start, start + old.count("\n") + 1)
        oldest = min(self.by_number[n].step for n in covered if n in self.by_number)
        self._edit_at(covered, old, new, step, whole_lines)
        return oldest

    def _edit_at(self, covered: range, old: str, new: str, step: int, whole_lines: bool) -> range:
        """Returns the numbers of the lines that take the place of those covered."""
        before = old.split("\n")
        for at, number in enumerate(covered):
            if line := self.by_number.pop(number, None):
                before[at] = line.text
        after = "\n".join(before).replace(old, new).split("\n") if new or not whole_lines else []
        if len(after) != len(before):
            self._shift(covered.stop, len(after) - len(before))
        self._put(covered.start, after, step)
        return range(covered.start, covered.start + len(after))

    def _edit_somewhere(self, old: str, new: str, step: int, whole_lines: bool) -> None:
        gone = {line for line in old.split("\n") if len(line.strip()) > TELLING}
        may_be_everywhere = bool(old) and not whole_lines
        self.by_number = {
            number: line
            for number, line in self.by_number.items()
            if line.text not in gone and not (may_be_everywhere and old in line.text)
        }
        self._put(self._apart(), new.split("\n"), step)

    def found_in(self, text: str) -> dict[int, Line]:
        """Those of the lines that a file's text has, under their numbers in it."""
        texts = [line.rstrip() for line in text.split("\n")]
        places = defaultdict(list)
        for number, line in enumerate(texts, 1):
            places[line].append(number)
        found: dict[int, Line] = {}
        shift = 0
        waiting: list[int] = []  # lines too plain to be placed alone
        for number in sorted(self.by_number):
            same = places.get(self.by_number[number].text.rstrip(), ())
            waiting.append(number)
            if len(same) == 1:
                shift = same[0] - number
            elif not self._is_at(number, texts, shift):
                continue
            for at in waiting:
                if self._is_at(at, texts, shift):
                    found[at + shift] = self.by_number[at]
            waiting = []
        return found

    def _is_at(self, number: int, texts: list[str], shift: int) -> bool:
        at = number + shift - 1
        return 0 <= at < len(texts) and texts[at] == self.by_number[number].text.rstrip()


class CurrentLines(Lines):
    """It keeps only what is certain: whole lines, in order, under their true numbers or none."""

    ENOUGH = DISTINCT

    def _realign(self, lines: Sequence[tuple[int, str]], origin: int) -> None:
        known = self.by_number
        if any(n in known and known[n].text.rstrip() != text.rstrip() for n, text in lines):
            self.by_number = {}  # something else has changed the file
        elif origin != FOUND and max(known, default=0) >= UNPLACED:
            fresh = {text for _, text in lines if len(text) > DISTINCT}
            placed = {n // UNPLACED for n, line in known.items() if line.text in fresh} - {0}
            self.by_number = {n: line for n, line in known.items() if n // UNPLACED not in placed}

    def _unplace(self) -> None:
        """Lines were put in or taken out somewhere, so no run's number is known any longer."""
        runs, start, first, last = {}, 0, 0, -1
        for number in sorted(self.by_number):
            if number != last + 1:
                start += UNPLACED
                first = number
            runs[start + MOST_LINES + number - first] = self.by_number[number]
            last = number
        self.by_number = runs

    def _edit_at(self, covered: range, old: str, new: str, step: int, whole_lines: bool) -> range:
        # A run of unknown place may hold the same lines of the file.
        block = covered.start // UNPLACED
        own = {n: line for n, line in self.by_number.items() if n // UNPLACED == block}
        if len(own) < len(self.by_number):
            self._drop_overlaps(old.split("\n"))
            self.by_number |= own
        ends_seen = covered[0] in self.by_number, covered[-1] in self.by_number
        written = super()._edit_at(covered, old, new, step, whole_lines)
        # A replacement may start and end within lines whose rest was never seen.
        for number, was_seen in zip((written.start, written.stop - 1), ends_seen, strict=True):
            if not (was_seen or whole_lines):
                self.by_number.pop(number, None)
        if covered.start >= UNPLACED and len(written) != len(covered):
            self._unplace()
        return written

    def _edit_somewhere(self, old: str, new: str, step: int, whole_lines: bool) -> None:
        after = new.split("\n") if new else []
        if old:
            self._drop_overlaps(old.split("\n"))
            if len(after) != old.count("\n") + 1:
                self._unplace()
        elif not whole_lines:  # an insertion, which may split any run
            self.by_number = {}
        self._put(self._apart(), after if whole_lines else after[1:-1], step)

    def _drop_overlaps(self, before: list[str]) -> None:
        """Drop every line that the replaced text, wherever it stood, may have covered."""
        known, last = self.by_number, len(before) - 1
        inner = set(before[1:-1])
        covered = {
            number
            for number, line in known.items()
            if line.text in inner or before[0] in line.text or line.text.startswith(before[last])
        }
        # Text that covers part of a run must reach one of its ends, or lie within it whole.
        starts = [n for some in self._places(before, whole_lines=False).values() for n in some]
        gone = {start + at for start in starts for at in range(last + 1)}
        for direction in (1, -1):
            for number in sorted(covered)[::direction]:
                if number - direction not in known or number - direction in gone:
                    gone.add(number)
        self.by_number = {number: line for number, line in known.items() if number not in gone}
