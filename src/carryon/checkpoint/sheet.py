"""A checkpoint in the making: the pieces that it has so far, and the room that is left."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from typing import Any

from msgspec import Struct

from carryon.checkpoint.describe import Describer
from carryon.checkpoint.material import Material
from carryon.checkpoint.sections import Section
from carryon.core.paragraphs import word_pairs
from carryon.core.records import Finding, Record, Words
from carryon.core.text import names_in, with_parts
from carryon.core.tokens import estimate

# Within a step, the agent's prose comes first, then its calls, and the user's words at the step itself.
BEFORE_PROSE, PROSE, AFTER_PROSE, CALLS = 0.4, 0.3, 0.2, 0.1
IN_PLAY = 3  # requests; what was only looked at before these is left to recall
SETTLED = 8  # requests; of the work before these, only its outcome is offered
BRIEFED = 0.35  # of its worth, which a piece keeps if the agent could have put it in its brief
LABEL = 4  # tokens for what says where a piece is from
# These labels stand once for all of a record's pieces that have them.
DEFINES, OUTLINE, LISTED = "Defines: ", "Signatures:\n", "It listed, among others: "
OPENS, HEADINGS = "It opens with: ", "Your headings: "
LISTS = {
    OPENS: "",
    HEADINGS: "; ",
    DEFINES: ", ",
    OUTLINE: "\n",
    LISTED: ", ",
}  # with what separates their items


class Passage(Struct, frozen=True, gc=False):
    """Lines of a checkpoint, measured."""

    text: str
    tokens: int
    names: Set[str]
    pairs: Set[tuple[str, str]]


class Piece(Struct, frozen=True, gc=False):
    """A part of what a record can show. It is shown whole or not at all."""

    section: Section
    record: Record
    passage: Passage
    start: int = 0  # its place among the record's pieces; it replaces one with the same start
    end: int = 0  # the start of a piece that would continue it
    label: str = ""  # what stands before it, unless it continues the piece before it
    title: str = ""  # the line that says what the record is, if the piece doesn't
    source: str = ""  # the lines of a file that must still be there
    order: float | None = None  # in its section, if that doesn't go by its record's step


class Offer(Struct, frozen=True, gc=False):
    """A piece that competes for room, with what `ranking` judges it by."""

    piece: Piece
    features: Mapping[str, Mapping[str, float]]  # by the model that judges them
    share: float = 1.0  # of the worth that they give


def tokens_of(lines: Iterable[str]) -> int:
    return estimate("\n".join(lines)) + 1


def measure(text: str, prose: bool = True) -> Passage:
    pairs = word_pairs(text) if prose else frozenset()
    return Passage(text, estimate(text) + 1, with_parts(names_in(text)), pairs)


class Sheet:
    def __init__(self, material: Material, describer: Describer, kept: int, room: int) -> None:
        self.material, self.describer, self.room = material, describer, room
        self.used = 0
        turns = sorted(words.step for words in describer.records.warm(Words))
        self.spoke_at = max(turns, default=0)
        self.in_play = min(turns[-IN_PLAY:], default=0)  # the step of the earliest such request
        self.settled = turns[-SETTLED - 1] if turns[SETTLED:] else 0  # all before this step is
        self.kept = kept  # the first step that stays in view
        self.briefed = 0  # the step up to which a brief says where the work stands
        self.overturned: set[int] = set()  # steps whose prose a brief has corrected
        self.names: set[str] = set()  # those that the view shows
        self.pairs: set[tuple[str, str]] = set()
        self.pieces: dict[str, dict[int, Piece]] = {}  # by the key of their record
        self._lines: dict[Section, list[tuple[float, list[str]]]] = defaultdict(list)
        self._latest: dict[type, list[Any]] = {}

    def latest[R: Record](self, kind: type[R]) -> list[R]:
        """The records of one kind, the latest first."""
        if kind not in self._latest:
            records = self.describer.records.warm(kind)
            self._latest[kind] = sorted(records, key=lambda record: record.steps[-1])[::-1]
        return list(self._latest[kind])

    def folded[R: Record](self, kind: type[R]) -> list[R]:
        """Those of `latest` whose steps leave the view."""
        return [record for record in self.latest(kind) if record.step < self.kept]

    def share_of(self, record: Record) -> float:
        """How much of its worth a piece of this record has, beside the brief."""
        return BRIEFED if record.step <= self.briefed else 1

    def _charge(self, passage: Passage, tokens: int) -> None:
        self.names |= passage.names
        self.pairs |= passage.pairs
        self.room -= tokens
        self.used += tokens

    def add(self, section: Section, lines: list[str], at: float = 0) -> None:
        """Lines that must be shown. A section is in the order of `at`, which is usually a step."""
        if lines:
            self.reserve(self.measured("\n".join(lines)))
            self.put(section, lines, at)

    def reserve(self, passage: Passage) -> None:
        self._charge(passage, passage.tokens)

    def put(self, section: Section, lines: list[str], at: float) -> None:
        """Lines whose room was set aside."""
        self._lines[section].append((at, lines))

    def measured(self, text: str) -> Passage:
        return self.material.pool.remembered(measure, text)

    def whole(self, section: Section, record: Record, length: int) -> Piece:
        """A record as one piece, with about `length` characters of its text."""
        return Piece(
            section, record, self.measured("\n".join(self.describer.lines(record, length)))
        )

    def cost(self, piece: Piece) -> int:
        shown, tokens = self.pieces.get(piece.record.key), piece.passage.tokens
        if shown and (old := shown.get(piece.start)):
            return tokens - old.passage.tokens
        if piece.title and not shown:
            tokens += self.measured(piece.title).tokens
        return tokens if piece.label in LISTS else tokens + LABEL

    def take(self, piece: Piece, most: float | None = None) -> int:
        """Show a piece, if it adds something within `most` tokens. Returns the tokens that it took."""
        cost = self.cost(piece)
        if not 0 < cost <= (self.room if most is None else min(most, self.room)):
            return 0
        self.pieces.setdefault(piece.record.key, {})[piece.start] = piece
        self._charge(piece.passage, cost)
        self.names |= self.measured(piece.title).names
        return cost

    def take_within(self, pieces: Iterable[Piece], most: float) -> float:
        """Show each piece that still fits `most` tokens. Returns what is left of them."""
        for piece in pieces:
            most -= self.take(piece, most)
        return most

    def sections(self) -> dict[Section, list[str]]:
        entries = defaultdict(list, {section: list(each) for section, each in self._lines.items()})
        for pieces in self.pieces.values():
            first = next(iter(pieces.values()))
            entries[first.section].append((_place(first), _joined(pieces)))
        return {
            section: [line for _, lines in sorted(each, key=lambda e: e[0]) for line in lines]
            for section, each in entries.items()
        }


def _place(piece: Piece) -> float:
    if piece.order is not None:
        return piece.order
    return piece.record.step - (PROSE if isinstance(piece.record, Finding) else CALLS)


def _joined(pieces: Mapping[int, Piece]) -> list[str]:
    ordered = [pieces[start] for start in sorted(pieces)]
    if 0 in pieces and not pieces[0].title:  # it says what the record is
        lines = [pieces[0].label + pieces[0].passage.text]
        ordered.remove(pieces[0])
        end = pieces[0].end
    else:
        lines, end = [piece.title for piece in ordered if piece.title][:1], -1
    for label, separator in LISTS.items():
        fuller = (OUTLINE,) if label == DEFINES else ()
        said = "\n".join(
            p.passage.text for p in ordered if p.label in fuller or p.label not in LISTS
        )
        items = (piece for piece in ordered if piece.label == label)
        if texts := [
            each.passage.text for each in items if not (each.source and each.source in said)
        ]:
            lines.append(label + separator.join(dict.fromkeys(texts)))
    for piece in ordered:
        if piece.passage.text and piece.label not in LISTS:
            lines.append(("" if piece.start == end else piece.label) + piece.passage.text)
            end = piece.end
    return lines
