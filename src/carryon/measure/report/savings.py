"""The answer to "what would I save?", for one replay or many."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from carryon.core.text import counted
from carryon.measure.report.tables import Table, dollars, forks_note, log_name

if TYPE_CHECKING:
    from carryon.measure.replay import Replay, Saving


def change(share: float | None) -> str:
    """A cost against the recorded one, in words."""
    if share is None:
        return "-"
    percent = round(abs(1 - share) * 100)
    if not percent:
        return "the same"
    return f"{percent}% less" if share < 1 else f"{percent}% more"


def headline(runs: Sequence[Replay], saving: Saving | None) -> list[str]:
    if not saving:
        return ["There is no model call to replay."]
    what = "this run's input" if len(runs) == 1 else f"the input of these {len(runs):,} runs"
    ours, recorded = saving.carryon + saving.output, saving.recorded + saving.output
    lines = [
        f"With CarryOn, {what} would have cost {dollars(saving.carryon)}, "
        f"against {dollars(saving.recorded)} as recorded: {change(saving.share)}.",
        f"With output, the whole bill is {dollars(ours)} against {dollars(recorded)}: "
        f"{change(ours / recorded)}.",
    ]
    if saving.best != saving.worst:
        lines.append(
            f"Single runs range from {change(saving.best)} to {change(saving.worst)}; "
            f"the median is {change(saving.median)}."
        )
    lines.append(
        f"No way of shrinking a context could take the input below {dollars(saving.floor)}: "
        "that pays for the system prompt, the task and each new step."
    )
    unpriced = sum(not run.priced for run in runs)
    if unpriced and len(runs) > 1:
        lines.append(
            f"{counted(unpriced, 'run')} had no known prices, and got $3 a million tokens."
        )
    return lines + forks_note(run.shared for run in runs)


def index(runs: Sequence[Replay]) -> Table:
    headings = (">calls", ">as recorded", ">with CarryOn", ">change", ">folds", ">misses", "log")
    rows = [
        (
            f"{run.calls:,}", dollars(run.strategies["recorded"].cost),
            dollars(run.strategies["carryon"].charged), change(run.share), run.folds,
            run.strategies["carryon"].misses, log_name(run.file, run.shared),
        )
        for run in runs
    ]  # fmt: skip
    return Table(headings, rows)
