"""The Compiler: turns candidates into edits, and the records into a checkpoint."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from msgspec import structs

from carryon import wire
from carryon.checkpoint import conversation
from carryon.checkpoint.material import Material
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import tokens_of
from carryon.checkpoint.writing import FRAME, write
from carryon.core import messages, policy
from carryon.core.entries import Fold
from carryon.core.lineage import Lineage
from carryon.core.records import Claim, Lookup, Record, Words, is_carrier
from carryon.core.steps import Step
from carryon.core.text import one_line
from carryon.core.tokens import estimate
from carryon.core.transcript import transcript
from carryon.fold.draft import Draft
from carryon.fold.ground import Grounded
from carryon.fold.job import Job, Occasion
from carryon.fold.track.states import working_folder

_NOT_OUTPUT = ("user>", "unsure>", "client>", "(")  # the last is the note of an attachment


def _discussion(steps: Sequence[Step]) -> Lookup:
    """The carrier of steps that left no other: their outcome is in the execution context."""
    last, names = steps[-1].number, sorted({call.name for step in steps for call in step.calls})
    subject = one_line(" ".join([f"a discussion from #{steps[0].number}", *names]))
    return Lookup(key=f"talk:{last}", steps=(last,), topic="tool", subject=subject, outcome="ran")


def _material(job: Job, grounded: Grounded, as_result: bool) -> Material:
    draft, fresh = grounded.draft, job.steps[job.lineage.tracked :]
    if job.preset.rules and fresh and not any(map(is_carrier, draft.candidates.values())):
        draft.put(_discussion(fresh))
    return Material(
        steps=job.steps,
        head=job.head,
        records=draft.records,
        lineage=job.lineage,
        pool=job.pool,
        paths=grounded.paths,
        workspace=job.workspace,
        working_folder=working_folder(draft.records),
        checked=job.objects is not None,
        limits=job.limits,
        preset=job.preset,
        now=job.now,
        as_result=as_result,
        date=job.date,
        recall=job.recall,
        elsewhere=job.elsewhere,
    )


def compile_handoff(job: Job, grounded: Grounded) -> str:
    return write(
        _material(job, grounded, as_result=False), len(job.steps) + 1, {}, job.limits.free
    ).text


def _edits(draft: Draft, lineage: Lineage) -> tuple[Record, ...]:
    edits = []
    for key, candidate in draft.candidates.items():
        old = lineage.records.get(key)
        if not old or structs.replace(candidate, version=old.version) != old:
            edits.append(structs.replace(candidate, version=old.version + 1 if old else 1))
    return tuple(edits)


class _Cut(NamedTuple):
    """Where the tail is cut: steps from `kept` are quoted, and those from `start` stay messages."""

    kept: int
    start: int
    quoted: list[str]
    tokens: int  # of both
    images: bool = True


def _cut(job: Job, draft: Draft, must_quote: bool) -> _Cut:
    steps, limits, last = job.steps, job.limits, job.lineage.fold
    tail = steps[last.quoted - 1 if last else job.head :]
    latest = len(steps) if must_quote else None  # a quoted step only repeats the records
    if not job.preset.rules:  # without their carriers, only what the fold model has seen can go
        latest = job.scanned.through + 1
    kept = policy.first_kept(tail, limits, latest)
    replies = [step.number for step in steps[kept - 1 :] if step.role == "agent"]
    start = replies[-1] + 1 if must_quote and replies else kept
    quoted = [line for step in steps[kept - 1 : start - 1] for line in transcript(step)]
    tokens = sum(step.tokens for step in steps[start - 1 :])
    tokens += tokens_of(quoted) + sum(map(_media_tokens, steps[kept - 1 : start - 1]))
    words = (said for said in draft.records.warm(Words) if job.head < said.step < kept)
    spare = limits.free - tokens - FRAME * 2
    if spare >= limits.window // 2 or spare >= sum(
        estimate(w.text[: conversation.PASTE]) for w in words
    ):
        return _Cut(kept, start, quoted, tokens)
    media, quoted = _media_tokens(steps[-1]), transcript(steps[-1], limits.budget // 3)
    images = media < limits.budget // 4
    return _Cut(len(steps), len(steps) + 1, quoted, tokens_of(quoted) + media * images, images)


def _quoted_sections(quoted: list[str], is_asked: bool) -> dict[Section, list[str]]:
    """What the user and the client said last must not travel with the output, as a tool's result."""
    said = list(takewhile(lambda line: line.startswith(_NOT_OUTPUT), reversed(quoted)))[::-1]
    sections = {Section.QUOTED: quoted[: len(quoted) - len(said)], Section.NEWEST: said}
    if is_asked:
        said.append("Those last words are the user's newest, and are OPEN.")
    return sections if quoted else {}


def compile_fold(job: Job, grounded: Grounded, occasion: Occasion) -> Fold:
    steps, limits, draft = job.steps, job.limits, grounded.draft
    material = _material(job, grounded, wire.carries_output(occasion.wire, steps))
    kept, start, quoted, size, images = _cut(job, draft, occasion.signed)
    is_asked = start > len(steps) and bool(steps[-1].typed)
    text, shown = write(material, kept, _quoted_sections(quoted, is_asked), limits.free - size)
    tokens = estimate(text) - (tokens_of(quoted) if quoted else 0)
    vouched = {path for r in shown if isinstance(r, Claim) for path, _ in r.about}
    return Fold(
        at=job.now,
        checkpoint=text,
        edits=_edits(draft, job.lineage),
        through=len(steps),
        start=start,
        quoted=kept,
        wire=occasion.wire,
        tokens=tokens,
        before=occasion.size,
        after=tokens + size,
        images=images,
        scanned=job.scanned.through,
        vouched=tuple(sorted(vouched)) if job.objects else (),
    )


def _media_tokens(step: Step) -> int:
    return sum(map(messages.tokens_of, step.media))
