"""How likely the agent is to need a piece of a checkpoint, or a name.

Each is a logistic model over a few features: ages, sizes, places and repeats, and never a word of
any language. `benchmarks/fit_ranking.py` fits the weights in `ranking.json`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from math import exp, log1p, sumprod

from carryon.checkpoint.pool import Pool

NEVER = 300  # steps; longer ago than this counts as never
LATELY = 30  # steps
NAME_FEATURES = (
    "base", "crowd", "age", "since used", "since said", "was used", "heat", "from memory",
    "file name", "number", "measurement",
)  # fmt: skip
WEIGHTS: dict[str, dict[str, float]] = json.loads(
    (files("carryon.checkpoint") / "ranking.json").read_bytes()
)
_SHAPES = (
    re.compile(r".*[a-z]\.[a-z]{1,4}"),
    re.compile(r"[\d.-]+|[0-9a-f-]{7,}"),
    re.compile(r"\d+\.\d+[A-Za-z]{0,3}"),
)


def chance(model: str, features: Mapping[str, float]) -> float:
    weights = WEIGHTS[model]
    return _logistic(
        weights["base"] + sumprod(map(weights.__getitem__, features), features.values())
    )


def _logistic(odds: float) -> float:
    return 1 / (1 + exp(-odds))


@lru_cache(maxsize=10_000)
def _shape(text: str) -> tuple[bool, ...]:
    return tuple(bool(shape.fullmatch(text)) for shape in _SHAPES)


def name_features(pool: Pool, now: int, texts: Iterable[str]) -> Iterator[tuple[float, ...]]:
    """In the order of `NAME_FEATURES`. There are thousands of names, so these are plain tuples."""

    @cache
    def age(step: int) -> float:
        return log1p(min(now - step, NEVER) if step else NEVER)

    # The more names have just gone by, the less each one is likely to matter.
    crowd = log1p(sum(now - name.seen < LATELY for name in pool.names.values()))
    for text in texts:
        name = pool.names[text]
        uses = (1, log1p(name.heat), log1p(name.far)) if name.used else (0, 0, 0)
        yield (
            1,
            crowd,
            age(name.seen),
            age(name.used),
            age(name.said),
            *uses,
            *_shape(text),
        )


def name_chances(pool: Pool, now: int, texts: Iterable[str]) -> list[float]:
    weights = [WEIGHTS["name"][feature] for feature in NAME_FEATURES]
    return [_logistic(sumprod(weights, own)) for own in name_features(pool, now, texts)]
