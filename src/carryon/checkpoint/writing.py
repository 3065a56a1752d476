"""Writing a checkpoint from the records, in the order in which they get its room."""

import time
from collections import Counter
from itertools import chain
from typing import NamedTuple

from carryon.checkpoint import (
    brief,
    conversation,
    files,
    latest,
    obligations,
    prose,
    results,
    screens,
    standing,
)
from carryon.checkpoint.choosing import choose
from carryon.checkpoint.describe import Describer
from carryon.checkpoint.material import Material
from carryon.checkpoint.sections import Frame, Section, render
from carryon.checkpoint.sheet import Sheet
from carryon.core.paths import common_folder
from carryon.core.records import Command, File, Finding, Lookup, Record
from carryon.core.steps import ID_LENGTH, passages
from carryon.core.text import counted, names_in, one_line, with_parts

ROOM = (
    12_000  # tokens at most, unless the user's words need more. Most checkpoints take about half.
)
BUDGET_SHARE = 0.55  # of a small budget, at most
LEAST_SHARE = 0.3  # of the room, which carriers get however much the user has written
FRAME = 260  # tokens for the legend and the headings
FOLDER_FILES = 200  # the latest, from which the common folder is found
MOST_SCANNED = 100_000  # characters of each text in view, for the names that it shows
_COUNTED: dict[type[Record], str] = {
    File: "file",
    Finding: "remark",
    Command: "command",
    Lookup: "other call",
}


class Written(NamedTuple):
    text: str
    shown: list[Record]


def _blank_sheet(material: Material, kept: int, room: int) -> Sheet:
    newest = sorted(material.records.warm(File), key=lambda file: file.step)[-FOLDER_FILES:]
    paths, absolute = [file.path for file in newest], material.paths.absolute
    paths += [absolute[path] for path in paths if path in absolute]
    folder = material.workspace or common_folder(paths, material.working_folder)
    describer = Describer(material.records, material.lineage, folder, absolute)
    sheet = Sheet(material, describer, kept, room - FRAME)
    in_view = (*material.steps[: material.head], *material.steps[kept - 1 :])
    texts = (text[:MOST_SCANNED] for step in in_view for _, text in passages(step))
    sheet.names |= with_parts(names_in("\n".join([folder, *texts])))
    return sheet


def _hidden(sheet: Sheet) -> str:
    """How many carriers of each kind the checkpoint leaves out."""
    shown = sheet.pieces.keys() | {file.key for file in standing.listed(sheet)}
    counts: Counter[str] = Counter()
    for kind, noun in _COUNTED.items():
        records: list[Record] = sheet.latest(kind)
        in_view = sum(r.step >= sheet.kept or r.key in shown for r in records)
        counts[noun] = sheet.describer.records.counts[kind] - in_view
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _fill(sheet: Sheet, room: int, most: int) -> None:
    preset, beyond = sheet.material.preset, most - room
    reserved = []
    if preset.context:
        obligations.steering(sheet, room)
        standing.state(sheet)
        standing.to_do(sheet)
        most_words = min(sheet.material.limits.window // 2, sheet.room + beyond)
        reserved = conversation.reserve(sheet, room, most_words)
        sheet.room = min(max(sheet.room, int(room * LEAST_SHARE)), sheet.room + beyond)
        obligations.duties(sheet, room)
        obligations.notes(sheet, room)
        obligations.plan(sheet, room)
    if preset.carriers:
        brief.show(sheet, room)
        obligations.told(sheet, room * obligations.TOLD_SHARE if preset.rules else sheet.room)
    if preset.rules:
        standing.show(sheet)
        latest.show(sheet, room)
        conversation.latest_replies(sheet, room)
        screens.show(sheet, room)
        files.changed(sheet, room)
        files.last_edits(sheet)
        files.guides(sheet, room)
        offers = chain(prose.offers(sheet), results.offers(sheet), files.offers(sheet))
        choose(sheet, offers, files.code_room(sheet))
        prose.qualify(sheet)
    conversation.show(sheet, reserved)


def write(material: Material, kept: int, quoted: dict[Section, list[str]], most: int) -> Written:
    """A checkpoint of the steps before `kept`. Only the user's words take it near `most` tokens."""
    room = min(ROOM, int(material.limits.budget * BUDGET_SHARE), most)
    material.pool.forget_unused()
    sheet = _blank_sheet(material, kept, room)
    _fill(sheet, room, most)
    last = len(material.steps) if quoted else kept - 1
    frame = Frame(
        id=material.steps[-1].hash[:ID_LENGTH],
        steps=f"{material.head + 1}-{last}",
        written=time.strftime("%Y-%m-%d %H:%M", time.localtime(material.now)),
        folder=one_line(sheet.describer.folder, 400),
        checked=material.checked,
        elsewhere=material.elsewhere,
        recall=material.recall,
        hidden=_hidden(sheet),
        has_files=material.records.counts[File] > 0,
    )
    shown = [material.records[key] for key in sheet.pieces]
    return Written(render(frame, sheet.sections() | quoted), shown)
