"""What one sample gave under one strategy, and the strategies' paired differences."""

import json
import random
import statistics
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from msgspec import Struct, structs

MEASURES = ("binary", "partial", "calls", "tokens", "cost", "rework", "broken")
FOLD_GROUPS = {"0": range(1), "1-2": range(1, 3), "3-5": range(3, 6), "6+": range(6, sys.maxsize)}
LEAST_PAIRS = 5  # with fewer, resampling shows little but the pairs themselves
RESAMPLES = 2_000
SLICES = 40  # of 2.5% each, so that the outer cuts hold 95% between them


class FoldRecord(Struct, frozen=True):
    call: int  # the first that was sent the shorter view
    tokens_before: int  # estimates
    tokens_after: int
    text: str  # the checkpoint or summary, where there is one that can be read


class Effort(Struct, frozen=True):
    """`calls`, `tokens` and `cost` include the fold calls."""

    calls: int
    tokens: int
    cost: float
    fold_calls: int
    fold_tokens: int
    fold_cost: float
    recalls: int
    repeats: dict[str, int]  # by kind
    edits: dict[str, int]  # what became of the fold model's
    folds: list[FoldRecord]


class Result(Effort, frozen=True):
    task: str
    sample: str
    strategy: str
    binary: float
    partial: float
    broken: float | None  # None where the task has no rules to check
    explanation: str

    @property
    def rework(self) -> int:
        return sum(self.repeats.values())


class Estimate(Struct, frozen=True):
    mean: float
    difference: float  # from the baseline, on the same samples
    interval: tuple[float, float] | None  # 95%, of the difference


class Row(Struct, frozen=True):
    task: str
    strategy: str
    group: str  # "all", or the samples with this many folds
    pairs: int
    folds: float
    measures: dict[str, Estimate]


def interval(differences: Sequence[float]) -> tuple[float, float] | None:
    """A percentile bootstrap. It is seeded, so the same results give the same report."""
    if len(differences) < LEAST_PAIRS:
        return None
    draw = random.Random(0).choices
    means = [statistics.fmean(draw(differences, k=len(differences))) for _ in range(RESAMPLES)]
    cuts = statistics.quantiles(means, n=SLICES)
    return cuts[0], cuts[-1]


def _row(group: str, pairs: Sequence[tuple[Result, Result]]) -> Row:
    measures = {}
    for name in MEASURES:
        values = [(getattr(ours, name), getattr(base, name)) for ours, base in pairs]
        if all(None not in pair for pair in values):
            differences = [ours - base for ours, base in values]
            mean = statistics.fmean(ours for ours, _ in values)
            measures[name] = Estimate(mean, statistics.fmean(differences), interval(differences))
    first, folds = pairs[0][0], statistics.fmean(len(ours.folds) for ours, _ in pairs)
    return Row(first.task, first.strategy, group, len(pairs), folds, measures)


def compare(results: Sequence[Result], strategies: Sequence[str]) -> list[Row]:
    """Each strategy against the first, on the samples that all of them finished."""
    found = {(result.task, result.sample, result.strategy): result for result in results}
    rows = []
    for task, strategy in product(dict.fromkeys(result.task for result in results), strategies):
        pairs = [
            (result, found[task, result.sample, strategies[0]])
            for result in results
            if (result.task, result.strategy) == (task, strategy)
            and all((task, result.sample, other) in found for other in strategies)
        ]
        groups = {"all": pairs} | {
            name: [pair for pair in pairs if len(pair[0].folds) in counts]
            for name, counts in FOLD_GROUPS.items()
        }
        rows += [_row(name, members) for name, members in groups.items() if members]
    return rows


def export_folds(results: Sequence[Result], file: Path) -> None:
    rows = [
        {"task": r.task, "sample": r.sample, "strategy": r.strategy, "fold": number}
        | structs.asdict(fold)
        | {"binary": r.binary, "partial": r.partial}
        for r in results
        for number, fold in enumerate(r.folds, 1)
    ]
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
