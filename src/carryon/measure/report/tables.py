"""The tables and sentences of the reports. Cells are plain text, whatever they hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from carryon.core.masking import mask
from carryon.core.text import counted, one_line

if TYPE_CHECKING:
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
    "As recorded is what the agent really sent, with its own compactions. A miss is a call that "
    "used a name, or edited a line, that had left its context; a look-up is the extra call that "
    "would fetch it back. A replay assumes that the agent takes the same steps."
)
MOST_CITED = 4  # steps that are listed in full
LONGEST_CELL = 240  # characters
UPPER_BOUND = "A recorded summary is unreadable, so the misses as recorded are an upper bound."


class Table(NamedTuple):
    headings: Sequence[str]  # one that starts with `>` marks a column of numbers
    rows: Sequence[Sequence[object]]


def label(strategy: str) -> str:
    return NAMES.get(strategy, strategy)


def cited(steps: Sequence[int]) -> str:
    marks = [f"#{step}" for step in steps]
    if len(marks) > MOST_CITED:
        marks = [marks[0], "…", *marks[-2:]]
    return " ".join(marks)


def dollars(amount: float) -> str:
    return f"${amount:,.2f}"


def _number(value: float | None, form: str = ",") -> str:
    return "-" if value is None else format(value, form)


def totals(each: Mapping[str, Totals]) -> Table:
    recorded = each["recorded"].cost
    headings = (
        "", ">input tokens", ">largest request", ">misses", ">input cost", ">with look-ups",
        ">of recorded", ">output cost",
    )  # fmt: skip
    rows = [
        (
            label(name), f"{t.tokens:,}", f"{t.peak:,}", t.misses, dollars(t.cost),
            dollars(t.charged), f"{t.charged / recorded:.0%}" if recorded else "-",
            dollars(t.output_cost),
        )
        for name, t in each.items()
    ]  # fmt: skip
    return Table(headings, rows)


def fold_calls(each: Mapping[str, Totals]) -> Iterator[str]:
    for name, t in each.items():
        if name == "recorded" and t.fold_calls:
            calls = counted(t.fold_calls, "call")
            yield f"As recorded includes about {dollars(t.fold_cost)} for {calls} to summarise."
        elif t.fold_calls or t.edits:
            yield (
                f"{label(name)} includes {counted(t.fold_calls, 'call')} "
                f"for briefs, notes or summaries: {t.fold_tokens:,} tokens, {dollars(t.fold_cost)}."
            )
        yield from (f"  {count:4} {outcome}" for outcome, count in sorted(t.edits.items()))


def own_calls(calls: int, shared: int) -> str:
    return counted(calls, "call") + (
        f" after {shared:,} that another log has too" if shared else ""
    )


def log_name(file: str, shared: int) -> str:
    return f"{file} (after {counted(shared, 'shared call')})" if shared else file


def forks_note(shared: Iterable[int]) -> list[str]:
    calls = sum(shared)
    return [f"Forks and copies repeat {counted(calls, 'call')}, counted once."] if calls else []


def about_replay(run: Replay) -> str:
    calls, made = own_calls(run.calls, run.shared), counted(run.folds, "fold")
    return f"{run.format}, {calls}, {made} at a budget of {run.budget:,} tokens"


def price_note(model: str, priced: bool) -> str:
    if priced:
        return f"Prices are those of {one_line(model)}."
    unknown = f"No prices are known for {one_line(model)}" if model else "No model is named"
    return f"{unknown}, so $3 a million tokens is assumed."


def _counting_note(run: Replay) -> str:
    if run.reported_cost is None:
        fitted = run.scale != 1
        return "Tokens are fitted to the log's usage." if fitted else "Tokens are estimated."
    recorded = run.strategies["recorded"]
    return (
        f"The log's own usage puts the agent's input at {dollars(run.reported_cost)}, "
        f"and this replay at {dollars(recorded.cost - recorded.fold_cost)}."
    )


def _verdict(run: Replay) -> str:
    if call := run.strategies["carryon"].pays_off_at:
        return f"CarryOn is the cheaper from call {call} on, look-ups included."
    if run.too_short:
        why = "it ended before its folds paid off" if run.folds else "no fold was due"
        return f"This run is too short to gain: {why}."
    return "With look-ups included, CarryOn is no cheaper by the end of this run."


def replay_notes(run: Replay) -> Iterator[str]:
    yield _verdict(run)
    ours = run.strategies["carryon"]
    if ours.searched:
        tried = ours.searched if ours.searched == ours.misses else f"the first {ours.searched}"
        yield f"CarryOn's misses that a search of its archive mends: {ours.recalled} of {tried}."
    yield f"{price_note(run.prices, run.priced)} {_counting_note(run)}"
    yield from fold_calls(run.strategies)
    if run.unreadable:
        yield UPPER_BOUND


def misses(found: Iterable[Miss]) -> Table:
    rows = [
        (
            miss.call,
            f"#{miss.step}",
            cited(sorted(set(miss.absent.values()))),
            {None: "-", True: "yes", False: "no"}[miss.recalled],
            one_line(" · ".join(miss.absent), LONGEST_CELL),
        )
        for miss in found
    ]
    return Table(
        (">call", "needed at", "last seen at", "search finds it", "what was missing"), rows
    )


def conversation_size(view: Overview) -> str:
    workspace = view.conversation.workspace or "not set"
    return f"{view.steps} steps, {counted(len(view.folds), 'fold')}, workspace {workspace}"


def conversation_notes(view: Overview) -> Iterator[str]:
    used = view.fold_usage
    if used.calls:
        yield (
            f"{counted(used.calls, 'call')} for briefs or to a fold model sent {used.prompt:,} tokens "
            f"and got {used.output:,}"
        )
    yield from (f"Pinned: {mask(pin)}" for pin in view.pins)
    yield from map(mask, view.approvals)
    yield from view.stale


def about_conversation(view: Overview) -> Iterator[str]:
    yield conversation_size(view)
    used = view.usage
    if used.calls:
        yield (
            f"After the first, {counted(used.calls, 'call')} sent {used.prompt:,} tokens "
            f"({used.cached:,} cached), of about {used.unfolded:,} unfolded"
        )
    yield from conversation_notes(view)


def folds(each: Iterable[FoldSummary], moment: Callable[[float], str]) -> Table:
    headings = (
        ">fold", "checkpoint", "written", ">at step", ">estimated tokens before", ">after",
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
    rows = [(c.kind, c.version, c.status, mask(c.summary)) for c in each]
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
