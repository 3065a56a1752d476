"""Refit the weights that rank excerpts: `python benchmarks/fit_ranking.py LOG… [--write]`.

At points along each run, every name and stretch of lines in the pool is labelled by hindsight:
did a call need it within the next 32 steps, before any output had shown it again?
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path
from posixpath import basename

import numpy as np

from carryon import logs
from carryon.calls.effects import Changed
from carryon.calls.tools import Tools
from carryon.checkpoint import ranking
from carryon.checkpoint.pool import Pool
from carryon.core.paths import Paths
from carryon.core.records import Records
from carryon.core.steps import Step, passages
from carryon.core.text import names_in, strings_in
from carryon.fold.track.tracker import track_step
from carryon.fold.track.tracking import Tracking
from carryon.wire.history import History

HORIZON = 32  # steps
FIRST, STRIDE = 20_000, 4_000  # tokens
SHARING = 0.7
RIDGE = 10.0
# This one tells agents apart, and a folder of logs has too few of them to fit it. Fitted, it was 0.2,
# which fills the checkpoints of an agent that always reads before it edits.
GIVEN = {"edits this far back": 0.6}
Sample = tuple[ranking.Features, float]


def needs(future: Sequence[Step], tools: Tools, known: Set[str]) -> Counter[str | tuple[str, str]]:
    """The known names, and the lines with their files' names, that these steps use before seeing them.

    A call needs all of its own, so they share one call's worth between them.
    """
    worth: Counter[str | tuple[str, str]] = Counter()
    shown = ""
    for step in future:
        for call in step.calls:
            lines = {
                (basename(effect.path), line)
                for effect in tools.effects(call)
                if isinstance(effect, Changed)
                for old, _ in effect.hunks
                for line in map(str.strip, old.split("\n"))
                if len(line) > 12 and line not in shown
            }
            used = names_in("\n".join(strings_in(call.arguments))) & known
            for unseen in (lines, {name for name in used if name not in shown}):
                worth.update({item: len(unseen) ** -SHARING for item in unseen})
        shown += "\n".join(text for _, text in passages(step))
    return worth


def samples(path: Path) -> Iterator[tuple[str, Sample]]:
    history, pool, tools = History(""), Pool(), Tools()
    history.update(logs.read(path).messages)
    tracking, due = Tracking(Records(), pool, Paths()), FIRST
    for step in history.steps[:-10]:
        track_step(tracking, step, tools)
        if (due := due - step.tokens) > 0:
            continue
        due, now = STRIDE, step.number
        pool.trim()
        worth = needs(history.steps[now : now + HORIZON], tools, pool.names.keys())
        texts = [text for text, name in pool.names.items() if max(name.seen, name.used) < now]
        shared, items = ranking.name_features(pool, now, texts)
        for text, own in zip(texts, items, strict=True):
            yield "name", (shared + own, min(worth[text], 1))
        for file, (shared, items) in ranking.stretch_features(pool, now):
            copy, name = pool.copies[file], basename(file)
            twins = Counter(line.text.strip() for line in copy.lines.values())
            for stretch, own in zip(copy.stretches(), items, strict=True):
                if stretch.step < now:
                    lines = map(str.strip, stretch.lines.values())
                    needed = sum(worth[name, line] / twins[line] for line in lines)
                    yield "line", (shared + own, min(needed, 1))


def fit(names: Sequence[str], rows: np.ndarray) -> dict[str, float]:
    """Logistic regression by Newton's method. Each row ends with its label."""
    features, labels = rows[:, :-1], rows[:, -1]
    free = np.array([name not in GIVEN for name in names])
    weights = np.array([GIVEN.get(name, 0.0) for name in names])
    penalty = np.eye(len(names)) * RIDGE
    weights[0], penalty[0, 0] = np.log(labels.mean()), 0
    for _ in range(20):
        chance = 1 / (1 + np.exp(-features @ weights))
        hessian = (features.T * chance * (1 - chance)) @ features + penalty
        gradient = features.T @ (chance - labels) + penalty @ weights
        change = np.zeros(len(names))
        change[free] = np.linalg.solve(hessian[np.ix_(free, free)], gradient[free])
        weights -= change / max(np.abs(features @ change).max() / 3, 1)  # a whole step can diverge
    return dict(zip(names, weights.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    rows: dict[str, list[ranking.Features]] = {model: [] for model in ranking.FEATURES}
    for path in logs.find(options.logs):
        for model, (features, label) in samples(path):
            rows[model].append((*features, label))
    fitted = {
        model: fit(shared + own, np.array(rows[model]))
        for model, (shared, own) in ranking.FEATURES.items()
    }
    text = json.dumps(fitted, indent=2)
    if options.write:
        Path(ranking.__file__).with_suffix(".json").write_text(text + "\n")
    else:
        print(text)


if __name__ == "__main__":
    main()
