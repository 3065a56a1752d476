"""Writing a checkpoint from the records, in the order in which they get its room."""

import time

from carryon.core import checkpoint, policy
from carryon.core.checkpoint import Frame
from carryon.core.describe import Describer
from carryon.core.records import File, Words
from carryon.core.steps import passages
from carryon.core.text import names_in, one_line
from carryon.fold import excerpts, grounder, layout, showing
from carryon.fold.job import Job
from carryon.fold.paths import common_folder
from carryon.fold.sheet import Sheet
from carryon.fold.tracker import Tracker

FRAME = 260  # tokens for the legend and the headings
SMALL = 3_000  # tokens; in a checkpoint smaller than this, records may take all of the room
HANDOFF_EXCERPTS = 0.2  # of the records' room: a new reader opens the files anyway


def _blank_sheet(job: Job, tracker: Tracker, kept: int, room: int) -> Sheet:
    files = [file.path for file in sorted(tracker.records.warm(File), key=lambda f: f.step)[-200:]]
    absolute = tracker.paths.absolute
    files += [absolute[path] for path in files if path in absolute]
    folder = job.workspace or common_folder(files, tracker.working_folder)
    sheet = Sheet(Describer(tracker.records, job.lineage.ledger, folder, absolute), room - FRAME)
    sheet.names |= names_in(folder)
    for step in (*job.steps[: job.head], *job.steps[kept - 1 :]):
        sheet.names |= names_in("\n".join(text[:100_000] for _, text in passages(step)))
    return sheet


def _execution_context(sheet: Sheet, job: Job, kept: int, room: int, beyond: int) -> set[int]:
    """The user's words may take `beyond` tokens more than is left. Returns the steps whose prose it shows."""
    words = sheet.latest(Words)[::-1]
    said = {record.step: record.text or record.via for record in words}
    words = [record for record in words if job.head < record.step < kept]
    layout.standing(sheet, job.lineage, room, lambda step: said.get(step, ""))
    layout.duties(sheet, room)
    layout.open_work(sheet, room, job.head)
    # A short proposal stands whole before its answer, and so do the latest two.
    told = {said.prompt_step for said in words if len(said.prompt) <= 80 or said in words[-2:]}
    last = next((step for step in reversed(job.steps) if step.prose.strip()), None)
    if last and last.number < kept and last.number not in told:
        layout.stop(sheet, room, last.number, last.prose)
        told.add(last.number)
        layout.last_calls(sheet, last.number, kept)
    layout.conversation(
        sheet, words, room, min(job.limits.window // 2, sheet.room + beyond), job.date
    )
    return told


def _by_rules(
    sheet: Sheet, job: Job, tracker: Tracker, kept: int, room: int, told: set[int]
) -> None:
    # With no files to quote, or little need to, the room is the carriers'.
    generous = job.elsewhere or not job.pool.copies or room < SMALL
    showing.carriers(sheet, min(room * (2 if generous else 1), sheet.room * 3), kept, told)
    check = grounder.line_checker(job.objects, job.lineage.ledger, tracker)
    showing.warnings(sheet, room, check)
    showing.briefs(sheet, job.pool, tracker.paths, room, kept, check)
    if job.elsewhere:
        sheet.room = min(sheet.room, int(room * HANDOFF_EXCERPTS))
    excerpts.fill(sheet, job.pool, len(job.steps), kept, check, job.limits.budget)


def write(job: Job, tracker: Tracker, kept: int, quoted: list[str], most: int) -> tuple[str, Sheet]:
    """A checkpoint of the steps before `kept`. Only the user's words take it near `most` tokens."""
    budget, steps = job.limits.budget, job.steps
    whole = min(int(budget * policy.CHECKPOINT_SHARE), most)
    room = min(max(int(budget * policy.RECORDS_SHARE), SMALL), whole)
    sheet = _blank_sheet(job, tracker, kept, whole)
    told = _execution_context(sheet, job, kept, room, most - whole) if job.preset.context else set()
    # The user's words may crowd out the excerpts, but not every carrier.
    sheet.room = min(max(sheet.room, room // 3), sheet.room + most - whole)
    if job.preset.carriers:
        showing.noted(sheet, room * showing.NOTED if job.preset.rules else sheet.room)
    if job.preset.rules:
        _by_rules(sheet, job, tracker, kept, room, told)
    frame = Frame(
        id=steps[-1].hash[: checkpoint.ID_LENGTH],
        steps=f"{job.head + 1}-{len(steps) if quoted else kept - 1}",
        written=time.strftime("%Y-%m-%d %H:%M"),
        folder=one_line(sheet.describer.folder, 400),
        checked=job.objects is not None,
        elsewhere=job.elsewhere,
        recall=job.recall,
        hidden=showing.hidden(sheet, kept, told),
    )
    return checkpoint.render(frame, sheet.sections() | {"quoted": quoted}), sheet
