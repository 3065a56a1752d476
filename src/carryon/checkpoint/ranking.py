"""How likely the next steps are to need a name, or a stretch of a file.

Each is a logistic model over a few features, most of them logarithms of ages and counts.
`benchmarks/fit_ranking.py` refits the weights in `ranking.json` to hindsight, from a folder of logs.
"""

import json
import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.resources import files
from math import exp, log, log1p
from operator import mul

from carryon.checkpoint import copies
from carryon.checkpoint.copies import Copy
from carryon.checkpoint.pool import Pool

NEVER = 300  # steps; longer ago than this counts as never
JUST, LATELY = 6, 30  # steps
# A model's features: those that its items share, and then each one's own.
FEATURES = {
    "name": (
        ("base", "crowd"),
        ("age", "since used", "since said", "was used", "heat", "from memory", "file name", "number",
         "measurement"),
    ),
    "line": (
        ("base", "edits", "lines", "file edits"),
        ("size", "age", "edits this far back", "turns", "found", "edited", "distance to an edit",
         "lately said", "just used"),
    ),
}  # fmt: skip
WEIGHTS: dict[str, dict[str, float]] = json.loads(
    (files("carryon.checkpoint") / "ranking.json").read_bytes()
)
_FILE_NAME = re.compile(r".*[a-z]\.[a-z]{1,4}")
_NUMBER = re.compile(r"[\d.-]+|[0-9a-f-]{7,}")
_MEASUREMENT = re.compile(r"\d+\.\d+[A-Za-z]{0,3}")

type Features = tuple[float, ...]
type Group = tuple[Features, Iterable[Features]]


class _Ages(dict[int, float]):
    """The logarithm of each step's age. Step 0 is never."""

    def __init__(self, now: int) -> None:
        self._now = now

    def __missing__(self, step: int) -> float:
        age = self[step] = log1p(min(self._now - step, NEVER) if step else NEVER)
        return age


@lru_cache(maxsize=10_000)
def _shape(text: str) -> Features:
    return tuple(bool(shape.fullmatch(text)) for shape in (_FILE_NAME, _NUMBER, _MEASUREMENT))


def name_features(pool: Pool, now: int, texts: Iterable[str]) -> Group:
    def own() -> Iterator[Features]:
        age, names = _Ages(now), pool.names
        for text in texts:
            name = names[text]
            uses = (1, log1p(name.heat), log1p(name.far)) if name.used else (0, 0, 0)
            yield (age[name.seen], age[name.used], age[name.said]) + uses + _shape(text)  # noqa: RUF005 (faster)

    # The more names have just gone by, the less each one is likely to matter.
    crowd = sum(now - name.seen < LATELY for name in pool.names.values())
    return (1, log1p(crowd)), own()


def stretch_features(pool: Pool, now: int) -> Iterator[tuple[str, Group]]:
    """For each file, the features of its stretches, in their order."""
    said, used = pool.in_prose.after(now - LATELY), pool.in_calls.after(now - JUST)
    age, turns, gaps = _Ages(now), list(pool.turns), sorted(pool.gaps)

    def own(copy: Copy) -> Iterator[Features]:
        for s in copy.stretches():
            further = (len(gaps) - bisect(gaps, now - s.step) + 1) / (len(gaps) + 4)
            yield (
                log(s.tokens + 2), age[s.step], log(further), log1p(len(turns) - bisect(turns, s.step)),
                s.origin == copies.FOUND, s.origin == copies.EDITED, log1p(min(s.distance, NEVER)),
                log1p(len(said & s.names)), not used.isdisjoint(s.names),
            )  # fmt: skip

    lines = sum(len(copy.lines) for copy in pool.copies.values())
    agent = 1, log1p(pool.edits.lately(now)), log1p(lines)
    for path, copy in pool.copies.items():
        yield path, ((*agent, log1p(copy.edits.usually(now))), own(copy))


_ROWS = {
    model: [[WEIGHTS[model].get(feature, 0.0) for feature in part] for part in parts]
    for model, parts in FEATURES.items()
}


def chances(model: str, group: Group) -> list[float]:
    (first, second), (shared, items) = _ROWS[model], group
    base = sum(map(mul, first, shared, strict=False))
    return [1 / (1 + exp(-sum(map(mul, second, own, strict=False), base))) for own in items]
