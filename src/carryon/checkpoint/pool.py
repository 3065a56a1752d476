"""The material for excerpts: copies of files, and what is known of each name.

It follows from the history alone, so it is never stored. It is bounded, so a late fold takes no
longer than an early one.
"""

from collections import deque
from collections.abc import Iterable, Set

from msgspec import Struct

from carryon.calls.effects import Changed, Saw
from carryon.checkpoint import copies
from carryon.checkpoint.copies import Copy
from carryon.checkpoint.habits import Habit
from carryon.core.paths import Paths
from carryon.core.text import names_in, with_parts

IN_OUTPUT, IN_PROSE, IN_TITLE, IN_SCRIPT = range(4)
MOST_NAMES = 3_000
MOST_FILE_LINES = 10_000
MOST_SCANNED = 60_000  # characters of one output
FAR = 12  # steps; using what was last seen longer ago than this is using it from memory
USE_HALF_LIFE = 30  # steps
MOST_REMEMBERED = 64


class Home(Struct, frozen=True, gc=False):
    """A text that shows names, and the record that says what the text is."""

    key: str
    text: str
    origin: int
    step: int
    at: int = 0  # of one line, its place in the whole text


class Name(Struct, gc=False):
    seen: int  # the last step that showed it
    home: Home | None = None  # the latest, apart from the lines of files
    used: int = 0  # the last step whose call had it
    heat: float = 0.0  # its uses up to then, counting the recent ones most
    far: int = 0  # those from memory
    said: int = 0  # the last step whose prose had it


class Mentions:
    """The names that the last few steps had in one kind of place."""

    def __init__(self) -> None:
        self._latest: deque[tuple[int, Set[str]]] = deque(maxlen=MOST_REMEMBERED)

    def add(self, step: int, names: Set[str]) -> None:
        if names:
            self._latest.append((step, names))

    def after(self, step: int) -> set[str]:
        return with_parts(set().union(*(names for at, names in self._latest if at > step)))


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

    def _sighted(self, found: Iterable[str], step: int, home: Home | None = None) -> None:
        names, (used_at, used) = self.names, self._used
        for text in found:
            if name := names.get(text):
                name.seen, name.home = step, home or name.home
            elif text in used and used_at == step:
                names[text] = Name(step, home, used=step, heat=1.0)
            else:
                names[text] = Name(step, home)

    def _place(self, key: str, text: str, origin: int, step: int) -> set[str]:
        if len(text) > MOST_SCANNED:
            text = f"{text[: MOST_SCANNED // 2]}\n{text[-MOST_SCANNED // 2 :]}"
        self._sighted(found := names_in(text), step, Home(key, text, origin, step))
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
        self.in_prose.add(step, found := self._place(key, text, IN_PROSE, step))
        for name in found:
            self.names[name].said = step

    def titled(self, key: str, text: str, step: int) -> None:
        self._place(key, text, IN_TITLE, step)

    def printed(self, key: str, text: str, step: int, own: bool = False) -> None:
        self._place(key, text, IN_SCRIPT if own else IN_OUTPUT, step)

    def saw(self, path: str, saw: Saw, step: int) -> None:
        origin = copies.FOUND if saw.searched else copies.READ
        self.copies.setdefault(path, Copy()).read(saw.lines, step, origin)
        self._place_file(path, [text for _, text in saw.lines[: copies.MOST_LINES]], step)

    def changed(self, path: str, change: Changed, step: int) -> None:
        copy = self.copies.setdefault(path, Copy())
        if change.how in ("wrote", "deleted"):
            copy.write(change.text, step)
        else:
            self.edits.add(step)
            self.gaps.append(step - copy.edit(change.hunks, step, change.whole_lines))
        self._place_file(path, [ln.text for ln in copy.lines.values() if ln.step == step], step)

    def _place_file(self, path: str, lines: list[str], step: int) -> None:
        text = "\n".join([line for line in lines if len(line) < copies.LONGEST_NAMING])
        self._sighted(names_in(text), step)
        self.titled(f"file:{path}", path, step)

    def trim(self) -> None:
        if len(self.names) > MOST_NAMES:
            # A name that the agent has used outlasts those that it has only seen.
            ranks = [
                max(name.seen, name.used) + 100 + 50 * min(name.far, 4) if name.used else name.seen
                for name in self.names.values()
            ]
            texts = list(self.names)
            for at in sorted(range(len(ranks)), key=ranks.__getitem__)[:-MOST_NAMES]:
                del self.names[texts[at]]
        room = MOST_FILE_LINES
        for path, copy in sorted(self.copies.items(), key=lambda item: -item[1].touched):
            if room < 0:
                del self.copies[path]
            room -= len(copy.lines) + 10


class Discard(Pool):
    """Stands in for the pool at steps that it already has, or that are too old to matter."""

    def _place(self, key: str, text: str, origin: int, step: int) -> set[str]:
        return set()

    def used(self, text: str, step: int) -> None:
        pass

    def saw(self, path: str, saw: Saw, step: int) -> None:
        pass

    def changed(self, path: str, change: Changed, step: int) -> None:
        pass
