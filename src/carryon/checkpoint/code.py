"""What one file can show of its code: the names that it defines, signatures, and whole blocks."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from itertools import groupby
from math import log, log1p

from msgspec import structs

from carryon.checkpoint.blocks import blocks
from carryon.checkpoint.copies import EDITED, FOUND, UNPLACED, WRITTEN, Line
from carryon.checkpoint.outline import Signature, purpose, signatures, top_level_parts
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import (
    DEFINES,
    HEADINGS,
    OPENS,
    OUTLINE,
    Offer,
    Passage,
    Piece,
    Sheet,
    measure,
)
from carryon.core.records import File
from carryon.core.text import one_line, quoted

FURTHEST = 300  # lines from an edit
LONG_EDIT = 40  # lines
ABOUT = 0.25  # of a block's lines; an edit that wrote fewer was not about that block
LATELY, JUST = 30, 6  # steps
_PURPOSE = -2  # its place among the pieces
_BLOCKS_START = UNPLACED**2  # so that a block never takes a signature's place among the pieces


def stretches(lines: Mapping[int, Line]) -> Iterator[tuple[int, list[Line]]]:
    """Each run of neighbouring lines, after the number of its first."""
    for _, run in groupby(enumerate(sorted(lines)), lambda pair: pair[1] - pair[0]):
        numbers = [number for _, number in run]
        yield numbers[0], [lines[number] for number in numbers]


def text_of(lines: list[Line]) -> str:
    return "\n".join([line.text for line in lines])


def _quoted(text: str) -> Passage:
    return measure("\n".join(quoted(text + "\n")), prose=False)


def _outline(path: str, text: str) -> list[tuple[Signature, Passage]]:
    return [(each, measure(one_line(each.name), prose=False)) for each in signatures(path, text)]


def _blocks(text: str) -> list[tuple[range, str]]:
    lines = text.split("\n")
    return [(block, "\n".join(lines[block.start : block.stop])) for block in blocks(lines)]


def _is_test(signature: Signature) -> bool:
    return signature.name.lower().startswith("test")


class Code:
    def __init__(self, sheet: Sheet, file: File, title: str) -> None:
        self._sheet, self._file, self._title = sheet, file, title
        self._pool = pool = sheet.material.pool
        self._now = now = len(sheet.material.steps)
        self._copy = copy = pool.copies[file.path]
        self._said = pool.remembered(pool.in_prose.after, now - LATELY, now)
        self._used = pool.remembered(pool.in_calls.after, now - JUST, now)
        self._edits = sorted(n for n, line in copy.lines.items() if line.origin == EDITED)
        self._gaps, self._turns = sorted(pool.gaps), list(pool.turns)
        self._shared = {
            "edits": log1p(pool.edits.lately(now)),
            "file edits": log1p(copy.edits.usually(now)),
            "file age": log1p(now - copy.touched),
        }

    def _to_edit(self, passage: Passage, start: int, lines: list[Line]) -> dict[str, float]:
        """The features that tell whether an edit will have to quote these lines."""
        step, at = max(line.step for line in lines), bisect(self._edits, start)
        nearest = self._edits[max(at - 1, 0) : at + 1]
        distances = [max(start - edit, edit - start - len(lines), 0) for edit in nearest]
        further_back = len(self._gaps) - bisect(self._gaps, self._now - step)
        return self._shared | {
            "size": log(passage.tokens),
            "age": log1p(self._now - step),
            "edits this far back": log((further_back + 1) / (len(self._gaps) + 4)),
            "turns": log1p(len(self._turns) - bisect(self._turns, step)),
            "edited": any(line.origin == EDITED for line in lines),
            "distance to an edit": log1p(min([*distances, FURTHEST])),
            "lately said": log1p(len(self._said & passage.names)),
            "just used": not self._used.isdisjoint(passage.names),
        }

    def _signatures(self) -> Iterator[tuple[Signature, Passage, int, Line]]:
        """Where no disk can tell, they are of the file as last seen, as the section's heading says."""
        copy = self._copy
        for first, lines in stretches(
            copy.lines if self._sheet.material.checked else copy.remembered
        ):
            row = 0
            for part in top_level_parts(text_of(lines)):  # after an edit, most are as they were
                for signature, name in self._pool.remembered(_outline, self._file.path, part):
                    yield signature, name, first + row + signature.row, lines[row + signature.row]
                row += part.count("\n")

    def _is_new(self, name: str) -> bool:
        """An edit also repeats lines that were there: those have names that the agent first read."""
        known = self._pool.names.get(name)
        return not known or not known.read

    def outline(self) -> Iterator[Offer]:
        """Any definition by its name, and in full those that the agent added or relies on."""
        for signature, name, number, line in self._signatures():
            piece = Piece(
                Section.FILES, self._file, name, number, 0, DEFINES, self._title, line.text
            )
            known = self._pool.names.get(signature.name)
            is_added = line.origin in (WRITTEN, EDITED) and self._is_new(signature.name)
            is_relied_on = bool(known and (known.said or known.used > line.step))
            if self._file.path.endswith(".md"):
                if line.origin in (WRITTEN, EDITED):
                    features = {"age": log1p(self._now - line.step), "added": 1.0}
                    yield Offer(structs.replace(piece, label=HEADINGS), {"signature": features})
                continue
            if not (signature.text and (is_added or is_relied_on)):
                if (
                    known
                    and not _is_test(signature)
                    and (signature.text or (is_relied_on and line.step > self._sheet.spoke_at))
                ):
                    yield Offer(piece, {})
                continue
            features = {
                "age": log1p(self._now - line.step),
                "added": is_added,
                "spoken of": bool(known and known.said),
            }
            yield Offer(piece, {"signature": features | {"name alone": 1}})
            if not _is_test(signature):  # a test's name says all that there is
                whole = self._pool.remembered(_quoted, signature.text)
                to_edit = self._to_edit(whole, number, [line]) | {"signature": 1}
                piece = structs.replace(piece, passage=whole, label=OUTLINE)
                yield Offer(piece, {"signature": features, "block": to_edit})

    def purpose(self) -> Iterator[Offer]:
        """What the agent said that a file of its own is for, in the file itself."""
        lines = self._copy.remembered if not self._sheet.material.checked else self._copy.lines
        first, opening = next(stretches(lines), (0, []))
        if first == 1 and opening[0].origin == WRITTEN and (said := purpose(text_of(opening[:3]))):
            passage = measure(f'"{one_line(said)}"', prose=False)
            piece = Piece(Section.FILES, self._file, passage, _PURPOSE, 0, OPENS, self._title)
            age = log1p(self._now - opening[0].step)
            yield Offer(piece, {"signature": {"age": age, "added": 1, "spoken of": 1}})

    def _blocks(self) -> Iterator[tuple[Piece, int, list[Line]]]:
        for first, lines in stretches(self._copy.lines):
            for block, text in self._pool.remembered(_blocks, text_of(lines)):
                own, start = lines[block.start : block.stop], first + block.start
                is_in_view = all(line.step >= self._sheet.kept for line in own)
                if not text.strip() or is_in_view or all(line.origin == FOUND for line in own):
                    continue
                passage, place = self._pool.remembered(_quoted, text), _BLOCKS_START + start
                label = (
                    f"From about line {start}:\n"
                    if start < UNPLACED
                    else "At a line that is not known:\n"
                )
                piece = Piece(
                    Section.FILES, self._file, passage, place, place + len(own), label,
                    self._title, text,
                )  # fmt: skip
                yield piece, start, own

    def blocks(self) -> Iterator[Offer]:
        for piece, start, lines in self._blocks():
            yield Offer(piece, {"block": self._to_edit(piece.passage, start, lines)})

    def edited_since(self, step: int, last: int) -> Iterator[Piece]:
        """The blocks that later edits were about, and any that the edit at `last` touched.

        What a long edit added is left to the outline.
        """
        edits = [(at, new) for at, new in self._copy.added if at > step and len(new) <= LONG_EDIT]
        for piece, _, lines in self._blocks():
            said = [line for line in lines if line.text.strip()]
            edited = [line.text for line in said if line.origin == EDITED]
            steps = [at for at, new in edits for text in edited if text in new]
            if last in steps or len(steps) >= len(said) * ABOUT:
                yield piece
