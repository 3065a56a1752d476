"""One scan: the Tracker's model call, the Grounder's check, and the Compiler's model call."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from carryon.calls.tools import Tools
from carryon.checkpoint.describe import Describer
from carryon.checkpoint.pool import Discard
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths
from carryon.core.records import Command, Duty, File, ModelRecord, Records
from carryon.core.steps import Step
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.fold.model import evidence, inputs
from carryon.fold.model.client import FoldModel, Refused
from carryon.fold.model.shapes import Candidate, Edit, candidates_shape, edits_shape
from carryon.fold.track.tracker import track_step
from carryon.fold.track.tracking import Tracking

MOST_CANDIDATES = 24
TOKENS_AN_EDIT = 300
# The shares of the new steps' tokens that each call may be sent. With the prompts, they stay below 1.
TRACKER_SHARE, COMPILER_SHARE = 0.35, 0.25


class Scan(Struct, frozen=True):
    """A snapshot, since the conversation goes on while the model works."""

    steps: Sequence[Step]
    after: int  # the steps up to this one were scanned before
    records: Records  # with the edits of earlier scans
    candidates: Sequence[Candidate]
    tools: Tools
    workspace: str
    thrifty: bool
    spent: Callable[[Usage], object]


class Result(Struct, frozen=True):
    candidates: list[Candidate]  # not ready yet
    edits: list[ModelRecord]
    dropped: Counter[str]


def _room(scan: Scan, model: FoldModel, prompt: str, share: float) -> int:
    fresh = sum(step.tokens for step in scan.steps[scan.after :])
    return (
        min(model.room(prompt), max(int(fresh * share), 1_000))
        if scan.thrifty
        else model.room(prompt)
    )


def _standing(scan: Scan) -> list[ModelRecord]:
    told = [r for r in scan.records.values() if isinstance(r, ModelRecord) and not r.closed]
    return sorted(told, key=lambda record: (not isinstance(record, Duty), -record.step))


def _tracker_input(scan: Scan, room: int) -> str:
    records = inputs.within(map(inputs.record_line, _standing(scan)), room // 5)
    earlier = inputs.within(map(inputs.candidate_line, scan.candidates), room // 10)
    text = f"# Records\n{records}\n\n# Your earlier candidates\n{earlier}\n\n# New steps\n"
    return text + inputs.steps_within(scan.steps[scan.after :], room - estimate(text))


def _compiler_input(scan: Scan, ready: list[Candidate], room: int) -> tuple[str, evidence.Grounds]:
    tracking = Tracking(scan.records, Discard(), Paths.of(scan.workspace, scan.records))
    for step in scan.steps[scan.after :]:
        track_step(tracking, step, scan.tools)
    numbers = sorted({number for candidate in ready for number in candidate.steps})
    updated = {candidate.updates for candidate in ready}
    records = [r for r in _standing(scan) if isinstance(r, Duty) or r.id in updated]
    describer = Describer(tracking.draft.records, Lineage(), scan.workspace)
    drafted = [
        r
        for r in tracking.draft.candidates.values()
        if isinstance(r, File | Command) and r.step in numbers
    ]
    text = (
        f"# Candidates\n{inputs.within(map(inputs.candidate_line, ready), room // 5)}\n\n"
        f"# Records\n{inputs.within(map(inputs.record_line, records), room // 5)}\n\n"
        f"# Draft\n{inputs.within((describer.lines(r, 0)[0] for r in drafted), room // 12)}\n\n# Steps\n"
    )
    given = {number: scan.steps[number - 1] for number in numbers}
    text += inputs.steps_within(list(given.values()), room - estimate(text))
    return text, evidence.Grounds(given, {r.id: r for r in records}, tracking.paths, scan.tools)


def _checked(
    edits: list[Edit], grounds: evidence.Grounds, scan: Scan
) -> tuple[list[ModelRecord], Counter[str]]:
    made: dict[str, ModelRecord] = {}
    dropped: Counter[str] = Counter()
    texts = {record.text for record in _standing(scan)}
    for number, edit in enumerate(edits, 1):
        try:
            record = evidence.checked(edit, grounds, f"told:n{len(scan.steps)}-{number}")
            if record.key in made or (edit.action == "add" and record.text in texts):
                raise evidence.Dropped("it repeats another")
            made[record.key] = record
            texts.add(record.text)
        except evidence.Dropped as reason:
            dropped[str(reason)] += 1
    return list(made.values()), dropped


async def run(scan: Scan, model: FoldModel) -> Result:
    await asyncio.sleep(0.01)  # the request that started it needs the interpreter first
    sent = await asyncio.to_thread(
        _tracker_input, scan, _room(scan, model, "tracker", TRACKER_SHARE)
    )
    given = {*range(scan.after + 1, len(scan.steps) + 1)}
    given.update(number for old in (*scan.candidates, *_standing(scan)) for number in old.steps)
    most = min(model.most_output // TOKENS_AN_EDIT, MOST_CANDIDATES)
    shape = candidates_shape(most, given, (record.id for record in _standing(scan)))
    found = await model.ask("tracker", sent, shape, scan.spent)
    # A candidate that cites a step that it wasn't given is contradicted; the others go on.
    grounded = [c for c in found.candidates if c.steps and given >= set(c.steps)][:MOST_CANDIDATES]
    grounded = [c.model_copy(update={"steps": sorted(set(c.steps))[-6:]}) for c in grounded]
    waiting = [candidate for candidate in grounded if not candidate.ready]
    if not (ready := [candidate for candidate in grounded if candidate.ready]):
        return Result(waiting, [], Counter())
    room = _room(scan, model, "compiler", COMPILER_SHARE)
    sent, grounds = await asyncio.to_thread(_compiler_input, scan, ready, room)
    shape_of_edits = edits_shape(
        most, grounds.steps, grounds.records, inputs.quotable(sent) if model.is_local else {}
    )
    proposed = await model.ask("compiler", sent, shape_of_edits, scan.spent)
    if sum(estimate(edit.text) for edit in proposed.edits) > estimate(sent):
        raise Refused("it returned more than it was given")
    return Result(waiting, *_checked(proposed.edits[: MOST_CANDIDATES * 2], grounds, scan))
