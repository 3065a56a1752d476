"""What each compaction that an agent made itself dropped, and what followed it."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct, structs

from carryon.calls.effects import Answered, Changed, Ran
from carryon.core.masking import mask
from carryon.core.steps import Step
from carryon.core.text import has_whole, one_line
from carryon.measure import baselines, rework
from carryon.measure.baselines import compactions_before
from carryon.measure.deeds import Deed, deeds
from carryon.measure.misses import Miss
from carryon.measure.replay import Comparison
from carryon.measure.rework import Kind, Repeat

SPAN = 30  # steps at most that are compared on each side of a compaction
LONGEST_ITEM = 400  # characters


class Item(Struct, frozen=True):
    text: str
    steps: list[int]  # where it came from
    needed_at: list[int] = []


class Dropped(Struct, frozen=True):
    """In the agent's view before, and not word for word after. A summary may still paraphrase it."""

    user_messages: list[Item]
    changed_files: list[Item]
    commands: list[Item]
    needed_later: list[Item]


class Finding(Struct, frozen=True):
    """One compaction."""

    step: int  # the last one before it
    call: int  # the first one after it
    tokens_before: int
    tokens_after: int
    readable: bool
    summary: str | None
    dropped: Dropped | None  # None where the summary is unreadable
    rework: list[Repeat]  # up to the next compaction
    span: int
    after: dict[Kind, int]  # rework in `span` steps after it
    before: dict[Kind, int]  # and in as many before it, counted the same way


class Audit(Struct, frozen=True):
    file: str
    format: str
    calls: int
    shared: int  # calls before those, which another log has too. Every figure leaves them out
    cost: float  # in dollars: the input as it was recorded, and `summary_cost`
    summary_cost: float  # the calls that wrote the summaries
    compactions: list[Finding]


class _View(NamedTuple):
    text: str
    tokens: int


Topic = Literal["user_messages", "changed_files", "commands"]


def _established(steps: Sequence[Step], done: Sequence[Deed]) -> Iterator[tuple[Topic, str, int]]:
    yield from (("user_messages", step.typed, step.number) for step in steps if step.typed)
    for deed in done:
        for effect in deed.effects:
            if isinstance(effect, Answered) and effect.text:
                yield "user_messages", effect.text, deed.step
            elif isinstance(effect, Changed):
                yield "changed_files", effect.path, deed.step
            elif isinstance(effect, Ran) and not effect.looks and effect.outcome != "refused":
                yield "commands", effect.command, deed.step


def _flat(text: str) -> str:
    return " ".join(text.split())


def _shows(view: str, topic: Topic, text: str) -> bool:
    text = _flat(posixpath.basename(text) if topic == "changed_files" else text)
    return not text or has_whole(view, text, joiners="_")


def _dropped(
    established: Iterable[tuple[Topic, str, int]], since: int, before: str, after: str
) -> dict[Topic, list[Item]]:
    """Steps after `since` were in view whole. Earlier ones count if the last summary kept them."""
    sources: dict[tuple[Topic, str], list[int]] = {}
    for topic, text, step in sorted(established, key=lambda each: each[2]):
        sources.setdefault((topic, text), []).append(step)
    found: dict[Topic, list[Item]] = {"user_messages": [], "changed_files": [], "commands": []}
    for (topic, text), steps in sources.items():
        if (steps[-1] > since or _shows(before, topic, text)) and not _shows(after, topic, text):
            found[topic].append(Item(one_line(mask(text), LONGEST_ITEM), sorted(set(steps))))
    return found


def _needed(misses: Iterable[Miss]) -> list[Item]:
    found: dict[str, Item] = {}
    for miss in misses:
        for need, source in miss.absent.items():
            found.setdefault(need, Item(one_line(need), [source], [])).needed_at.append(miss.step)
    return list(found.values())


def _view(compared: Comparison, made: int, at: int) -> _View:
    """What the agent saw of `messages[:at]`, once it had made this many compactions."""
    run, counting = compared.run, compared.tariff.counting
    view = baselines.recorded(structs.replace(run, compactions=run.compactions[:made]))
    meter = counting.meter()
    meter.add(view(run.messages[:at]))
    alike = [n for n, call in enumerate(run.calls) if compactions_before(run, call.at) == made]
    nearest = min(alike, key=lambda n: abs(run.calls[n].at - at), default=None)
    unlogged = 0 if nearest is None else counting.unlogged[nearest]
    return _View(_flat(meter.text()), counting.fixed + unlogged + meter.sent[0])


def audit(path: Path, compared: Comparison) -> Audit:
    run, steps = compared.run, compared.history.steps
    done = list(deeds(steps, compared.tools))
    repeats, established = rework.repeats(done), list(_established(steps, done))
    edges = [0, *(sum(step.start < c.at for step in steps) for c in run.compactions), len(steps)]
    findings = []
    for made, compaction in enumerate(run.compactions):
        since, boundary, until = edges[made : made + 3]
        before = _view(compared, made, compaction.at)
        after = _view(compared, made + 1, compaction.at)
        dropped = None
        if compaction.summary is not None:
            earlier = (each for each in established if each[2] <= boundary)
            lost = _dropped(earlier, since, before.text, after.text)
            misses = (m for m in compared.traces["recorded"].misses if boundary < m.step <= until)
            dropped = Dropped(
                lost["user_messages"], lost["changed_files"], lost["commands"], _needed(misses)
            )
        # The steps before need earlier ones of their own to repeat, so they get half at most.
        span = min(SPAN, until - boundary, (boundary - since) // 2)
        findings.append(
            Finding(
                step=boundary,
                call=sum(call.at < compaction.at for call in run.calls) + 1,
                tokens_before=before.tokens,
                tokens_after=after.tokens,
                readable=compaction.summary is not None,
                summary=compaction.summary and mask(compaction.summary),
                dropped=dropped,
                rework=rework.across(repeats, boundary, until - boundary),
                span=span,
                after=rework.counts(rework.across(repeats, boundary, span)),
                before=rework.counts(rework.across(repeats, boundary - span, span)),
            )
        )
    paid, shared = compared.totals["recorded"], compared.shared
    own = [finding for finding in findings if finding.call > shared]
    calls = len(run.calls) - shared
    return Audit(str(path), run.source, calls, shared, paid.cost, paid.fold_cost, own)
