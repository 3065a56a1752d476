"""What a page shows of a replay, an audit or a stored conversation."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from carryon import logs
from carryon.core.masking import mask
from carryon.core.steps import Step
from carryon.core.text import counted, one_line, strings_in
from carryon.measure import archived, replay
from carryon.measure.audit import Audit
from carryon.measure.replay import Comparison, Replay
from carryon.measure.report import audits, tables
from carryon.measure.report.tables import Table
from carryon.measure.trace import Progress
from carryon.runtime.overview import Overview, only_overview
from carryon.store.store import Store

LONGEST_LINE = 160  # characters, for each step
MASKED = 4_000  # characters from its start that are searched for credentials
KEPT = "Files, findings and commands that CarryOn kept track of"


class Change(Struct, frozen=True):
    """A fold or a compaction."""

    title: str
    before: list[str]  # a line for each step that left the view
    after: str
    rework: Table | None = None
    findings: dict[str, Table] = {}


class Section(Struct, frozen=True, kw_only=True):
    """One run. Its sizes and costs have a value for each call, by strategy."""

    title: str
    about: list[str]
    totals: Table
    notes: list[str]
    sizes: dict[str, list[int]]
    costs: dict[str, list[float]] = {}
    names: Mapping[str, str] = {}  # of strategies, where they aren't the usual ones
    changes_title: str
    changes: list[Change]
    lists: dict[str, Table] = {}


class Opening(Struct, frozen=True):
    """What a page says first, about all of its runs."""

    headline: list[str]
    index: Table | None = None  # a row for each section, which ends in its title
    totals: Table | None = None


def _outline(step: Step) -> str:
    calls = [f"{call.name} {next(strings_in(call.arguments), '')}" for call in step.calls]
    said = [f"user> {step.typed}"] if step.typed else []
    text = " · ".join([*said, *calls]) or step.prose
    return f"#{step.number} {one_line(mask(text[:MASKED]), LONGEST_LINE)}"


def _folds(view: Overview, compared: Comparison) -> Iterator[Change]:
    steps, start = compared.history.steps, compared.history.head
    for number, fold in enumerate(view.folds, 1):
        title = (
            f"Fold {number}, at step {fold.step}: "
            f"about {fold.tokens_before:,} tokens became {fold.tokens_after:,}"
        )
        yield Change(title, [_outline(step) for step in steps[start : fold.tail - 1]], fold.text)
        start = fold.tail - 1


def _sizes(compared: Comparison) -> dict[str, list[int]]:
    return {name: series.size for name, series in compared.series.items()}


def _costs(compared: Comparison) -> dict[str, list[float]]:
    return {name: series.charged for name, series in compared.series.items()}


def of_replay(
    path: Path,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    progress: Progress = None,
    prices: str = "",
    shared: int = 0,
) -> tuple[Replay, Section]:
    with tempfile.TemporaryDirectory() as folder:
        store = str(Path(folder, "store.db"))
        compared = replay.compare(logs.read(path), options, extra, progress, store, prices, shared)
        view = only_overview(store)
    result = replay.summary(path, compared, options)
    lists = {KEPT: tables.carriers(view.carriers if view else ())}
    for name, missed in reversed(result.missed.items()):
        if name != "full":
            lists[f"Misses: {tables.label(name)}"] = tables.misses(missed)
    return result, Section(
        title=result.file,
        about=[tables.about_replay(result)],
        totals=tables.totals(compared.totals),
        notes=list(tables.replay_notes(result)),
        sizes=_sizes(compared),
        costs=_costs(compared),
        changes_title="Folds",
        changes=list(_folds(view, compared)) if view else [],
        lists=lists,
    )


def of_conversation(store: Store, view: Overview, tip: str) -> Section:
    """Its totals are the provider's where it reported any. With no model stored, it has no costs."""
    compared, used = Comparison(archived.run_of(store, view, tip)), view.usage
    names = {"full": "without CarryOn", "recorded": "with CarryOn"}
    if used.calls:
        calls, tokens = used.calls, {"full": used.unfolded, "recorded": used.prompt}
        note = (
            f"The provider reported usage for {counted(calls, 'call')}, with {used.cached:,} tokens "
            "read from its cache. The figure without CarryOn and the chart are estimates."
        )
    else:
        calls = len(compared.run.calls)
        tokens = {name: totals.tokens for name, totals in compared.totals.items()}
        note = "No usage was reported, so tokens are estimated from the archived steps."
    rows = [(names[name], f"{calls:,}", f"{count:,}") for name, count in tokens.items()]
    return Section(
        title=view.conversation.title or view.conversation.id,
        about=[f"Conversation {view.conversation.id}", tables.conversation_size(view)],
        totals=Table(("", ">calls", ">input tokens"), rows),
        notes=[note, *tables.conversation_notes(view)],
        sizes=_sizes(compared),
        names=names,
        changes_title="Folds",
        changes=list(_folds(view, compared)),
        lists={
            KEPT: tables.carriers(view.carriers),
            "Misses": tables.misses(compared.traces["recorded"].misses),
        },
    )


def of_audit(result: Audit, compared: Comparison) -> Section:
    changes, since = [], 0
    for number, found in enumerate(result.compactions, 1):
        changes.append(
            Change(
                audits.about_compaction(number, found),
                [_outline(step) for step in compared.history.steps[since : found.step]],
                found.summary or audits.UNREADABLE,
                audits.rework(found),
                audits.compaction(found),
            )
        )
        since = found.step
    notes = [tables.price_note(compared.tariff.model, compared.tariff.priced)]
    if not all(found.readable for found in result.compactions):
        notes.append(tables.UPPER_BOUND)
    return Section(
        title=result.file,
        about=[audits.about_audit(result)],
        totals=tables.totals(compared.totals),
        notes=notes,
        sizes=_sizes(compared),
        costs=_costs(compared),
        changes_title="Compactions",
        changes=changes,
    )
