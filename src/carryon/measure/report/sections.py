"""What a page shows of a replay, an audit or a stored conversation."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from carryon import logs
from carryon.core.steps import Step
from carryon.core.text import one_line, strings_in
from carryon.measure import archived, replay
from carryon.measure.audit import Audit
from carryon.measure.billing import Series
from carryon.measure.replay import Comparison, Replay
from carryon.measure.report import tables
from carryon.measure.report.tables import Table
from carryon.runtime.overview import Overview, only_overview
from carryon.store.store import Store


class Change(Struct, frozen=True):
    """A fold or a compaction."""

    title: str
    before: list[str]  # a line for each step that left the view
    after: str
    rework: Table | None = None
    findings: dict[str, Table] = {}


class Section(Struct, frozen=True):
    title: str
    about: list[str]
    totals: Table
    notes: list[str]
    series: dict[str, Series]  # by strategy
    names: Mapping[str, str]  # of the strategies
    changes_title: str
    changes: list[Change]
    lists: dict[str, Table]


def _outline(step: Step) -> str:
    calls = [f"{call.name} {next(strings_in(call.arguments), '')}" for call in step.calls]
    said = [f"user> {step.typed}"] if step.typed else []
    return f"#{step.number} " + one_line(" · ".join([*said, *calls]) or step.prose, 160)


def _folds(view: Overview, steps: Sequence[Step], head: int) -> Iterator[Change]:
    for number, fold in enumerate(view.folds, 1):
        title = (
            f"Fold {number}, at #{fold.step}: {fold.tokens_before:,} to {fold.tokens_after:,} "
            f"tokens; {len(fold.added)} records added, {len(fold.updated)} updated"
        )
        yield Change(title, [_outline(step) for step in steps[head : fold.tail - 1]], fold.text)
        head = fold.tail - 1


def _folded(
    title: str, about: list[str], notes: list[str], compared: Comparison, view: Overview | None,
    names: Mapping[str, str] = tables.NAMES,
) -> Section:  # fmt: skip
    lists = {"Carriers": tables.carriers(view.carriers if view else ())}
    for name, trace in reversed(compared.traces.items()):
        if name != "full":
            lists[f"Misses: {names.get(name, name)}"] = tables.misses(trace.misses)
    history = compared.history
    folds = list(_folds(view, history.steps, history.head)) if view else []
    totals = tables.totals(compared.totals, names)
    return Section(title, about, totals, notes, compared.series, names, "Folds", folds, lists)


def of_replay(
    path: Path,
    options: Mapping[str, Any],
    extra: Sequence[str] = (),
    progress: Callable[[float], object] | None = None,
) -> tuple[Replay, Section]:
    with tempfile.TemporaryDirectory() as folder:
        store = str(Path(folder, "store.db"))
        compared = replay.compare(logs.read(path), options, extra, progress, store)
        view = only_overview(store)
    result = replay.summary(path, compared, options)
    notes = [*tables.replay_notes(result), "Dates in a checkpoint are the replay's, not the log's."]
    return result, _folded(result.file, [tables.about_replay(result)], notes, compared, view)


def of_conversation(store: Store, view: Overview, tip: str) -> Section:
    return _folded(
        view.conversation.title or view.conversation.id,
        [f"Conversation {view.conversation.id}", *tables.about_conversation(view)],
        ["Tokens are estimated from the archived steps, and $3 a million is assumed."],
        Comparison(archived.run_of(store, view, tip)),
        view,
        {**tables.NAMES, "recorded": "as served"},
    )


def of_audit(result: Audit, compared: Comparison) -> Section:
    changes, since = [], 0
    for number, found in enumerate(result.compactions, 1):
        changes.append(
            Change(
                tables.about_compaction(number, found),
                [_outline(step) for step in compared.history.steps[since : found.step]],
                found.summary or tables.UNREADABLE,
                tables.rework(found),
                tables.compaction(found),
            )
        )
        since = found.step
    return Section(
        result.file,
        [tables.about_audit(result)],
        tables.totals(compared.totals),
        [tables.price_note(compared.run.model, compared.tariff.priced)]
        + [tables.UPPER_BOUND] * any(not found.readable for found in result.compactions),
        compared.series,
        tables.NAMES,
        "Compactions",
        changes,
        {},
    )
