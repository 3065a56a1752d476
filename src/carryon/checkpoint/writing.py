"""Writing a checkpoint from the records, in the order in which they get its room."""

import time
from collections.abc import Callable, Sequence

from msgspec import Struct

from carryon.checkpoint import excerpts, layout, showing
from carryon.checkpoint.describe import Describer
from carryon.checkpoint.excerpts import Check
from carryon.checkpoint.frame import Frame, render
from carryon.checkpoint.pool import Pool
from carryon.checkpoint.sheet import Sheet
from carryon.core import policy
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths, common_folder
from carryon.core.policy import Limits
from carryon.core.presets import Preset
from carryon.core.records import File, Records, Words
from carryon.core.steps import ID_LENGTH, Step, passages
from carryon.core.text import names_in, one_line

FRAME = 260  # tokens for the legend and the headings
SMALL = 3_000  # tokens; in a checkpoint smaller than this, records may take all of the room
HANDOFF_EXCERPTS = 0.2  # of the records' room: a new reader opens the files anyway


class Material(Struct, frozen=True):
    """Everything that a checkpoint is written from."""

    steps: Sequence[Step]
    head: int  # how many of the steps are always sent
    records: Records
    lineage: Lineage
    pool: Pool
    paths: Paths
    quotable: Check
    workspace: str
    working_folder: str  # as the client or a call gave it
    checked: bool  # whether files were checked
    limits: Limits
    preset: Preset
    date: Callable[[int], str]  # of a step, where it is known
    recall: str  # the name of the agent's recall tool
    elsewhere: bool  # the checkpoint is for a new conversation


def _blank_sheet(material: Material, kept: int, room: int) -> Sheet:
    files = [file.path for file in sorted(material.records.warm(File), key=lambda f: f.step)[-200:]]
    absolute = material.paths.absolute
    files += [absolute[path] for path in files if path in absolute]
    folder = material.workspace or common_folder(files, material.working_folder)
    sheet = Sheet(
        Describer(material.records, material.lineage.ledger, folder, absolute), room - FRAME
    )
    sheet.names |= names_in(folder)
    for step in (*material.steps[: material.head], *material.steps[kept - 1 :]):
        sheet.names |= names_in("\n".join(text[:100_000] for _, text in passages(step)))
    return sheet


def _execution_context(
    sheet: Sheet, material: Material, kept: int, room: int, beyond: int
) -> set[int]:
    """The user's words may take `beyond` tokens more than is left. Returns the steps whose prose it shows."""
    words = sheet.latest(Words)[::-1]
    said = {record.step: record.text or record.via for record in words}
    words = [record for record in words if material.head < record.step < kept]
    layout.standing(sheet, material.lineage, room, lambda step: said.get(step, ""))
    layout.duties(sheet, room)
    layout.open_work(sheet, room, material.head)
    # A short proposal stands whole before its answer, and so do the latest two.
    told = {said.prompt_step for said in words if len(said.prompt) <= 80 or said in words[-2:]}
    last = next((step for step in reversed(material.steps) if step.prose.strip()), None)
    if last and last.number < kept and last.number not in told:
        layout.stop(sheet, room, last.number, last.prose)
        told.add(last.number)
        layout.last_calls(sheet, last.number, kept)
    layout.conversation(
        sheet, words, room, min(material.limits.window // 2, sheet.room + beyond), material.date
    )
    return told


def _by_rules(sheet: Sheet, material: Material, kept: int, room: int, told: set[int]) -> None:
    # With no files to quote, or little need to, the room is the carriers'.
    generous = material.elsewhere or not material.pool.copies or room < SMALL
    showing.carriers(sheet, min(room * (2 if generous else 1), sheet.room * 3), kept, told)
    check = material.quotable
    showing.warnings(sheet, room, check)
    showing.briefs(sheet, material.pool, material.paths, room, kept, check)
    if material.elsewhere:
        sheet.room = min(sheet.room, int(room * HANDOFF_EXCERPTS))
    excerpts.fill(sheet, material.pool, len(material.steps), kept, check, material.limits.budget)


def write(material: Material, kept: int, quoted: list[str], most: int) -> tuple[str, Sheet]:
    """A checkpoint of the steps before `kept`. Only the user's words take it near `most` tokens."""
    budget, steps = material.limits.budget, material.steps
    whole = min(int(budget * policy.CHECKPOINT_SHARE), most)
    room = min(max(int(budget * policy.RECORDS_SHARE), SMALL), whole)
    sheet = _blank_sheet(material, kept, whole)
    told = (
        _execution_context(sheet, material, kept, room, most - whole)
        if material.preset.context
        else set()
    )
    # The user's words may crowd out the excerpts, but not every carrier.
    sheet.room = min(max(sheet.room, room // 3), sheet.room + most - whole)
    if material.preset.carriers:
        showing.noted(sheet, room * showing.NOTED if material.preset.rules else sheet.room)
    if material.preset.rules:
        _by_rules(sheet, material, kept, room, told)
    frame = Frame(
        id=steps[-1].hash[:ID_LENGTH],
        steps=f"{material.head + 1}-{len(steps) if quoted else kept - 1}",
        written=time.strftime("%Y-%m-%d %H:%M"),
        folder=one_line(sheet.describer.folder, 400),
        checked=material.checked,
        elsewhere=material.elsewhere,
        recall=material.recall,
        hidden=showing.hidden(sheet, kept, told),
    )
    return render(frame, sheet.sections() | {"quoted": quoted}), sheet
