"""The tables and sentences of an audit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from carryon.core.text import counted
from carryon.measure.report.tables import Table, cited, dollars, forks_note, log_name, own_calls

if TYPE_CHECKING:
    from carryon.measure.audit import Audit, Finding

UNREADABLE = (
    "The summary is unreadable (encrypted, or not in the log), so what it dropped is unknown."
)


def _lost_messages(runs: Sequence[Audit]) -> int:
    dropped = [found.dropped for run in runs for found in run.compactions if found.dropped]
    return sum(len(lost.user_messages) for lost in dropped)


def _needed_later(runs: Sequence[Audit]) -> int:
    dropped = [found.dropped for run in runs for found in run.compactions if found.dropped]
    return sum(len(lost.needed_later) for lost in dropped)


def headline(runs: Sequence[Audit]) -> list[str]:
    """What the compactions of all these runs came to."""
    found = [found for run in runs for found in run.compactions]
    paid = f"{counted(len(runs), 'run')} with {dollars(sum(run.cost for run in runs))} of input"
    forks = forks_note(run.shared for run in runs)
    if not found:
        return [f"In {paid}, the agent never compacted its context.", *forks]
    summaries = dollars(sum(run.summary_cost for run in runs))
    lines = [
        f"In {paid}, the agent compacted its context {counted(len(found), 'time')}, "
        f"for about {summaries}.",
        f"Its summaries left out the exact words of {counted(_lost_messages(runs), 'user message')}. "
        f"Names and lines that were gone when a later call used them: {_needed_later(runs):,}.",
    ]
    if unreadable := sum(not each.readable for each in found):
        lines.append(f"That leaves out {unreadable} of the summaries, which can't be read.")
    return lines + forks


def index(runs: Sequence[Audit]) -> Table:
    headings = (
        ">calls", ">input cost", ">compactions", ">user messages dropped", ">needed later",
        ">steps redone", "log",
    )  # fmt: skip
    rows = [
        (
            f"{run.calls:,}", dollars(run.cost), len(run.compactions), _lost_messages([run]),
            _needed_later([run]), sum(len(found.rework) for found in run.compactions),
            log_name(run.file, run.shared),
        )
        for run in runs
    ]  # fmt: skip
    return Table(headings, rows)


def about_audit(run: Audit) -> str:
    made = counted(len(run.compactions), "compaction") if run.compactions else "no compactions"
    return f"{run.format}, {own_calls(run.calls, run.shared)}, {made}"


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
