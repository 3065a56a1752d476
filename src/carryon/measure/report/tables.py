"""The tables and sentences of the reports. Cells are plain text, whatever they hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from carryon.core.text import counted, one_line

if TYPE_CHECKING:
    from carryon.measure.audit import Audit, Finding
    from carryon.measure.drift import Drift
    from carryon.measure.misses import Miss
    from carryon.measure.replay import Replay, Totals
    from carryon.runtime.overview import Carrier, FoldSummary, Overview

NAMES = {
    "full": "full history",
    "recorded": "as recorded",
    "window": "sliding window",
    "cleared": "cleared results",
    "carryon": "CarryOn",
}
LEGEND = (
    "A miss is a call that used a name, or edited a line, that had left its view. With look-ups, "
    "each miss costs one more call.\n"
    "Costs assume a prompt cache that never expires, and an agent that takes the same steps."
)
UPPER_BOUND = "A recorded summary is unreadable, so the misses as recorded are an upper bound."
UNREADABLE = (
    "The summary is unreadable (encrypted, or not in the log), so what it dropped is unknown."
)


class Table(NamedTuple):
    headings: Sequence[str]  # one that starts with `>` marks a column of numbers
    rows: Sequence[Sequence[object]]


def label(strategy: str) -> str:
    return NAMES.get(strategy, strategy)


def cited(steps: Sequence[int]) -> str:
    marks = [f"#{step}" for step in steps]
    return " ".join(marks if len(marks) < 5 else [marks[0], "…", *marks[-2:]])


def _number(value: float | None, form: str = ",") -> str:
    return "-" if value is None else format(value, form)


def totals(each: Mapping[str, Totals], names: Mapping[str, str] = NAMES) -> Table:
    full = each["full"].cost
    headings = (
        "", ">input tokens", ">peak context", ">input cost", ">of full",
        ">misses", ">recall finds", ">with look-ups",
    )  # fmt: skip
    rows = [
        (
            names.get(name, name), f"{t.tokens:,}", f"{t.peak:,}", f"${t.cost:,.2f}",
            f"{t.cost / full:.2f}" if full else "", t.misses, _number(t.recalled),
            f"${t.charged:,.2f}",
        )
        for name, t in each.items()
    ]  # fmt: skip
    return Table(headings, rows)


def fold_calls(each: Mapping[str, Totals]) -> Iterator[str]:
    for name, t in each.items():
        if t.fold_calls or t.edits:
            yield (
                f"{label(name)} includes {t.fold_calls} fold calls: "
                f"{t.fold_tokens:,} tokens, ${t.fold_cost:,.2f}."
            )
        yield from (f"  {count:4} {outcome}" for outcome, count in sorted(t.edits.items()))


def about_replay(run: Replay) -> str:
    calls, made = counted(run.calls, "call"), counted(run.folds, "fold")
    return f"{run.format}, {calls}, {made} at a budget of {run.budget:,}"


def price_note(model: str | None, priced: bool) -> str:
    if model and priced:
        return f"Prices of {one_line(model)}."
    unknown = f"No prices are known for {one_line(model)}" if model else "No model is named"
    return f"{unknown}, so $3 a million tokens is assumed."


def replay_notes(run: Replay) -> Iterator[str]:
    yield from fold_calls(run.strategies)
    prices = price_note(run.model, run.priced)
    if run.scale != 1:
        yield (
            f"{prices} Tokens are fitted to the log's reported usage: "
            f"estimate x {run.scale}, plus {run.fixed_tokens:,} a call."
        )
    else:
        yield f"{prices} Tokens are estimated."
    if run.unreadable:
        yield UPPER_BOUND
    if call := run.strategies["carryon"].pays_off_at:
        yield f"Folding pays off from call {call}, look-ups included."
    elif run.too_short:
        why = "it ended before its folds paid off" if run.folds else "it never outgrew the budget"
        yield f"This run is too short to gain: {why}."
    else:
        yield "With look-ups included, folding has not paid off by the end of this run."


def misses(found: Iterable[Miss]) -> Table:
    rows = [
        (
            miss.call,
            f"#{miss.step}",
            cited(sorted(set(miss.absent.values()))),
            {None: "-", True: "yes", False: "no"}[miss.recalled],
            one_line(" · ".join(miss.absent), 240),
        )
        for miss in found
    ]
    return Table((">call", "needed at", "last seen at", "recall finds", "absent"), rows)


def about_audit(run: Audit) -> str:
    made = counted(len(run.compactions), "compaction") if run.compactions else "no compactions"
    return f"{run.format}, {counted(run.calls, 'call')}, {made}"


def about_compaction(number: int, found: Finding) -> str:
    return (
        f"Compaction {number}, after #{found.step}: "
        f"{found.tokens_before:,} to {found.tokens_after:,} tokens"
    )


def compaction(found: Finding) -> dict[str, Table]:
    """Its findings, by title."""
    tables = {}
    if lost := found.dropped:
        for title, items in (
            ("User messages not kept word for word", lost.user_messages),
            ("Changed files no longer named", lost.changed_files),
            ("Commands not kept word for word", lost.commands),
        ):
            tables[title] = Table(("steps", "text"), [(cited(i.steps), i.text) for i in items])
        tables["Names and lines needed later"] = Table(
            ("last seen at", "needed at", "text"),
            [(cited(i.steps), cited(i.needed_at), i.text) for i in lost.needed_later],
        )
    tables["Rework that followed"] = Table(
        ("step", "repeats", "kind", "what"),
        [(f"#{r.step}", f"#{r.earlier}", r.kind, r.what) for r in found.rework],
    )
    return tables


def rework(found: Finding) -> Table:
    return Table(
        ("rework", f">{found.span} steps before", f">{found.span} steps after"),
        [(kind, found.before[kind], count) for kind, count in found.after.items()],
    )


def about_conversation(view: Overview) -> Iterator[str]:
    workspace = view.conversation.workspace or "not set"
    yield f"{view.steps} steps, {counted(len(view.folds), 'fold')}, workspace {workspace}"
    if (used := view.usage).calls:
        yield (
            f"{used.calls:,} calls sent {used.prompt:,} tokens ({used.cached:,} cached), "
            f"of about {used.unfolded:,} unfolded"
        )
    if (used := view.fold_usage).calls:
        yield (
            f"{used.calls:,} calls to the fold model sent {used.prompt:,} tokens "
            f"and got {used.output:,}"
        )
    yield from (*(f"Pinned: {pin}" for pin in view.pins), *view.approvals, *view.stale)


def folds(each: Iterable[FoldSummary], moment: Callable[[float], str]) -> Table:
    headings = (
        ">fold", "checkpoint", "written", ">at step", ">tokens before", ">after",
        ">records added", ">updated",
    )  # fmt: skip
    rows = [
        (
            number, f.checkpoint, moment(f.at), f.step, f"{f.tokens_before:,}",
            f"{f.tokens_after:,}", len(f.added), len(f.updated),
        )
        for number, f in enumerate(each, 1)
    ]  # fmt: skip
    return Table(headings, rows)


def carriers(each: Iterable[Carrier]) -> Table:
    rows = [(c.kind, c.version, c.status, c.summary) for c in each]
    return Table(("kind", ">version", "status", "carrier"), rows)


def drift(result: Drift) -> Table:
    readings = result.readings
    measures = {
        "at step": ("step", ","),
        "view, tokens": ("view_tokens", ","),
        "checkpoint, tokens": ("checkpoint_tokens", ","),
        "carriers named": ("carriers", ","),
        "kept from the fold before": ("carriers_kept", ".0%"),
        "kept from the first fold": ("first_carriers_kept", ".0%"),
    }
    rows = [(plant, *(r.plants[plant] for r in readings)) for plant in readings[0].plants]
    rows += [
        (title, *(_number(getattr(r, field), form) for r in readings))
        for title, (field, form) in measures.items()
    ]
    return Table(("after", *(f">{counted(r.folds, 'fold')}" for r in readings)), rows)
