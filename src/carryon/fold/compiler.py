"""The Compiler: turns candidates into edits, and the records into a checkpoint."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import structs

from carryon.core import checkpoint, messages, policy
from carryon.core.entries import Fold
from carryon.core.lineage import Lineage
from carryon.core.records import (
    Command,
    Finding,
    Lookup,
    Proposal,
    Record,
    Records,
    Words,
    is_carrier,
)
from carryon.core.steps import Step
from carryon.core.text import one_line
from carryon.core.tokens import estimate
from carryon.fold import grounder, layout
from carryon.fold.job import Job
from carryon.fold.paths import Paths
from carryon.fold.pool import Discard
from carryon.fold.sheet import tokens_of
from carryon.fold.tracker import Tracker
from carryon.fold.writing import FRAME, write

POOL_REACH = 300_000  # tokens of history from which a lost pool is rebuilt


def _track(job: Job) -> Tracker:
    steps, pool, tracked = job.steps, job.pool, job.lineage.tracked
    reach, first = POOL_REACH, len(steps)
    while first > pool.through and reach > 0:
        first -= 1
        reach -= steps[first].tokens
    if not pool.paths or pool.through != tracked:
        pool.paths = Paths.of(job.workspace, job.lineage.records)
    tracker = Tracker(job.lineage.records, job.tools, pool, pool.paths)
    if first < tracked:  # after a restart or a rewind, the records are ahead of the pool
        scratch = Tracker(Records(), job.tools, pool, pool.paths)
        for step in steps[first:tracked]:
            scratch.track(step)
    for step in steps[max(tracked - 50, 0) : tracked]:
        tracker.remember(step)
    for step in steps[tracked:]:
        tracker.pool = pool if step.number > first else Discard()
        tracker.track(step)
    pool.through = len(steps)
    pool.trim()
    grounder.ground(tracker, job.lineage.ledger, tracked)
    for proposal in job.scanned.edits:
        tracker.put(proposal)
    if (
        job.preset.rules
        and steps[tracked:]
        and not any(map(is_carrier, tracker.candidates.values()))
    ):
        tracker.put(_discussion(steps[tracked:]))
    return tracker


def _discussion(steps: Sequence[Step]) -> Lookup:
    """The carrier of steps that left no other: their outcome is in the execution context."""
    last, names = steps[-1].number, sorted({call.name for step in steps for call in step.calls})
    subject = one_line(" ".join([f"a discussion from #{steps[0].number}", *names]))
    return Lookup(key=f"talk:{last}", steps=(last,), topic="tool", subject=subject, outcome="ran")


def _edits(tracker: Tracker, lineage: Lineage) -> tuple[Record, ...]:
    edits = []
    for key, candidate in tracker.candidates.items():
        old = lineage.records.get(key)
        if not old or structs.replace(candidate, version=old.version) != old:
            edits.append(structs.replace(candidate, version=old.version + 1 if old else 1))
    return tuple(edits)


def handoff(job: Job) -> str:
    """A checkpoint of everything, the head too, for a reader who has nothing else."""
    job = structs.replace(job, head=0, elsewhere=True)
    return write(job, _track(job), len(job.steps) + 1, [], job.limits.free)[0]


class _Cut(NamedTuple):
    """Where the tail is cut: steps from `kept` are quoted, and those from `start` stay messages."""

    kept: int
    start: int
    quoted: list[str]
    tokens: int  # of both
    images: bool = True


def _cut(job: Job, tracker: Tracker, must_quote: bool) -> _Cut:
    steps, limits, last = job.steps, job.limits, job.lineage.fold
    tail = steps[last.quoted - 1 if last else job.head :]
    # Without the rules' carriers, only what the fold model has seen can go.
    kept = policy.first_kept(tail, limits, None if job.preset.rules else job.scanned.through + 1)
    replies = [step.number for step in steps[kept - 1 :] if step.role == "agent"]
    start = replies[-1] + 1 if must_quote and replies else kept
    quoted = [line for step in steps[kept - 1 : start - 1] for line in checkpoint.transcript(step)]
    tokens = sum(step.tokens for step in steps[start - 1 :])
    tokens += tokens_of(quoted) + sum(map(_media_tokens, steps[kept - 1 : start - 1]))
    words = (said for said in tracker.records.warm(Words) if job.head < said.step < kept)
    spare = limits.free - tokens - FRAME * 2
    if spare >= limits.window // 2 or spare >= sum(estimate(w.text[: layout.PASTE]) for w in words):
        return _Cut(kept, start, quoted, tokens)
    media, quoted = _media_tokens(steps[-1]), checkpoint.transcript(steps[-1], limits.budget // 3)
    images = media < limits.budget // 4
    return _Cut(len(steps), len(steps) + 1, quoted, tokens_of(quoted) + media * images, images)


def compile_fold(job: Job, wire: str, before: int, must_quote: bool) -> Fold:
    """`must_quote`: kept steps can't stay messages, since their thinking is bound to the old view."""
    steps, limits, tracker = job.steps, job.limits, _track(job)
    kept, start, quoted, size, images = _cut(job, tracker, must_quote)
    if start > len(steps) and steps[-1].typed:
        quoted.append("Those last words are the user's newest, and are OPEN.")
    text, sheet = write(job, tracker, kept, quoted, limits.free - size)
    tokens = estimate(text) - (tokens_of(quoted) if quoted else 0)
    shown = (tracker.records[key] for key in sheet.shown)
    vouched = {
        path for r in shown if isinstance(r, Finding | Command | Proposal) for path, _ in r.about
    }
    return Fold(
        at=time.time(),
        checkpoint=text,
        edits=_edits(tracker, job.lineage),
        through=len(steps),
        start=start,
        quoted=kept,
        wire=wire,
        tokens=tokens,
        before=before,
        after=tokens + size,
        images=images,
        scanned=job.scanned.through,
        vouched=tuple(sorted(vouched)) if job.objects else (),
    )


def _media_tokens(step: Step) -> int:
    return sum(map(messages.tokens_of, step.media))
