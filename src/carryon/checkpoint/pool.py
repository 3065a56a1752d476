"""What a checkpoint can quote: copies of files, the latest outputs, and what is known of each name.

It follows from the history alone, so it is never stored. It is bounded, so a late fold takes no
longer than an early one.
"""

from collections import deque
from collections.abc import Callable, Hashable, Set
from typing import Any

from msgspec import Struct

from carryon.calls.effects import Changed, Saw
from carryon.checkpoint import copies
from carryon.checkpoint.copies import Copy
from carryon.checkpoint.habits import Habit
from carryon.core.paths import Paths
from carryon.core.text import names_in, with_parts

MOST_NAMES = 3_000
MOST_FILE_LINES = 10_000
MOST_SCANNED = 60_000  # characters of one output
FAR = 12  # steps; using what was last seen longer ago than this is using it from memory
USE_HALF_LIFE = 30  # steps
MOST_REMEMBERED = 64
MOST_OUTPUTS, OUTPUT_END = 300, 6_000  # outputs, and the characters kept of each
USED_BONUS, FAR_BONUS, MOST_FAR = 100, 50, 4  # steps by which a used name outlasts a seen one


class Name(Struct, gc=False):
    seen: int  # the last step that showed it
    read: bool = False  # it first came up in a file that the agent read
    used: int = 0  # the last step whose call had it
    heat: float = 0.0  # its uses up to then, counting the recent ones most
    far: int = 0  # those from memory
    said: int = 0  # the last step whose prose had it


def _lasting(name: Name) -> int:
    if not name.used:
        return name.seen
    return max(name.seen, name.used) + USED_BONUS + FAR_BONUS * min(name.far, MOST_FAR)


class Mentions:
    """The names that the last few steps had in one kind of place."""

    def __init__(self) -> None:
        self._latest: deque[tuple[int, Set[str]]] = deque(maxlen=MOST_REMEMBERED)

    def add(self, step: int, names: Set[str]) -> None:
        if names:
            self._latest.append((step, names))

    def after(self, step: int, through: int) -> set[str]:
        return with_parts(
            set().union(*(names for at, names in self._latest if step < at <= through))
        )


class Pool:
    def __init__(self) -> None:
        self.copies: dict[str, Copy] = {}
        self.names: dict[str, Name] = {}
        self.paths: Paths | None = None  # of every file so far, those with no copy too
        self.through = 0  # the last step taken in
        self.turns: deque[int] = deque(maxlen=MOST_REMEMBERED)  # the steps that the user wrote
        self.in_calls, self.in_prose = Mentions(), Mentions()
        self.edits = Habit()
        # For each edit, the steps since its lines were seen: an agent that reads first needs no old ones.
        self.gaps: deque[int] = deque(maxlen=MOST_REMEMBERED)
        self._used: tuple[int, Set[str]] = (0, set())
        self.outputs: dict[str, tuple[int, str]] = {}  # by their record's key, with their step
        self.script = "", ""  # the last one that a command spelled out, after its record's key
        self._results: dict[Hashable, Any] = {}
        self._older_results: dict[Hashable, Any] = {}

    def remembered[T](self, work: Callable[..., T], *given: Hashable) -> T:
        """`work(*given)`, done once while checkpoints go on using it: most text outlives a fold."""
        key = work, given
        if key not in self._results:
            known = self._older_results
            self._results[key] = known[key] if key in known else work(*given)
        result: T = self._results[key]
        return result

    def forget_unused(self) -> None:
        self._older_results, self._results = self._results, {}

    def _sighted(self, text: str, step: int, read: bool = False) -> set[str]:
        if len(text) > MOST_SCANNED:
            text = f"{text[: MOST_SCANNED // 2]}\n{text[-MOST_SCANNED // 2 :]}"
        names, (used_at, used) = self.names, self._used
        found = names_in(text)
        for each in found:
            if name := names.get(each):
                name.seen = step
            elif each in used and used_at == step:
                names[each] = Name(step, used=step, heat=1.0)
            else:
                names[each] = Name(step, read)
        return found

    def used(self, text: str, step: int) -> None:
        """The agent wrote this in a call."""
        self._used = step, (used := names_in(text[:MOST_SCANNED]))
        self.in_calls.add(step, used)
        for name in filter(None, map(self.names.get, used)):
            if name.used != step:
                name.far += step - max(name.seen, name.used) > FAR
                name.heat = name.heat * 0.5 ** ((step - name.used) / USE_HALF_LIFE) + 1
                name.used = step

    def said(self, key: str, text: str, step: int) -> None:
        self.in_prose.add(step, found := self._sighted(text, step))
        for name in found:
            self.names[name].said = step

    def titled(self, key: str, text: str, step: int) -> None:
        self._sighted(text, step)

    def printed(self, key: str, text: str, step: int, own: bool = False) -> None:
        self._sighted(text, step)
        if own:
            self.script = key, text
        else:
            self.outputs.pop(key, None)
            self.outputs[key] = step, text[-OUTPUT_END:]

    def saw(self, path: str, saw: Saw, step: int) -> None:
        origin = copies.FOUND if saw.searched else copies.READ
        self.copies.setdefault(path, Copy()).read(saw.lines, step, origin)
        self._place_file(
            path, [text for _, text in saw.lines[: copies.MOST_LINES]], step, read=True
        )

    def changed(self, path: str, change: Changed, step: int) -> None:
        copy = self.copies.setdefault(path, Copy())
        if change.how in ("wrote", "deleted"):
            copy.write(change.text, step)
        else:
            self.edits.add(step)
            self.gaps.append(step - copy.edit(change.hunks, step, change.whole_lines))
        self._place_file(
            path, [ln.text for ln in copy.remembered.values() if ln.step == step], step
        )

    def _place_file(self, path: str, lines: list[str], step: int, read: bool = False) -> None:
        text = "\n".join([line for line in lines if len(line) < copies.LONGEST_NAMING])
        self._sighted(text, step, read)
        self._sighted(path, step)

    def trim(self) -> None:
        if len(self.names) > MOST_NAMES:
            # A name that the agent has used outlasts those that it has only seen.
            ranks = sorted((_lasting(name), text) for text, name in self.names.items())
            for _, text in ranks[:-MOST_NAMES]:
                del self.names[text]
        for key in list(self.outputs)[:-MOST_OUTPUTS]:
            del self.outputs[key]
        room = MOST_FILE_LINES
        for path, copy in sorted(self.copies.items(), key=lambda item: -item[1].touched):
            if room < 0:
                del self.copies[path]
            room -= len(copy.remembered) + 10


class Discard(Pool):
    """Stands in for the pool at steps that it already has, or that are too old to matter."""

    def _sighted(self, text: str, step: int, read: bool = False) -> set[str]:
        return set()

    def printed(self, key: str, text: str, step: int, own: bool = False) -> None:
        pass

    def used(self, text: str, step: int) -> None:
        pass

    def saw(self, path: str, saw: Saw, step: int) -> None:
        pass

    def changed(self, path: str, change: Changed, step: int) -> None:
        pass
