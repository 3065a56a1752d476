"""Refit the weights that share out a checkpoint: `python benchmarks/fit_ranking.py LOG… [--write]`.

Names and blocks of code are labelled by hindsight, at points along each run: did a call need one
within the next 32 steps, before any output had shown it again?

The other models need `--needs FOLDER`, with a file NAME.json for each log NAME.*. It lists cuts,
each with what a good handoff would say there: `{"call": 84, "needs": [{"spans": [["a", "b"]]}]}`.
A need is shown by all the spans of any one of its lists.
"""

import argparse
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import chain, compress
from pathlib import Path
from posixpath import basename

import numpy as np

from carryon import Context, logs
from carryon.calls.effects import Changed
from carryon.calls.tools import Tools
from carryon.checkpoint import ranking, writing
from carryon.checkpoint.sheet import Offer, Sheet
from carryon.core.steps import Step, passages
from carryon.core.text import names_in, strings_in
from carryon.wire.history import History

HORIZON = 32  # steps
STRIDE = 12  # calls between two points
SHARING = 0.7
RIDGE = {"name": 10.0, "block": 10.0, "prose": 2.0, "result": 2.0, "signature": 2.0}
# These are set, not fitted.
GIVEN = {
    # It tells agents apart, and a folder of logs has too few of them. Fitted, it fills the
    # checkpoints of an agent that always reads before it edits.
    "block": {"edits this far back": 0.6},
    # Fitted, it is swayed by any run that goes round in circles, whose needs all lie far back.
    "result": {"later calls": -0.3},
    # Readers found settled discussions and sub-agents' reports of less use than the labels say.
    "prose": {"turns": -0.4, "report": -1.0},
}
type Sample = tuple[str, dict[str, float], float]  # a model, features, and a label


def used_unseen(future: Sequence[Step], known: Set[str]) -> Counter[str | tuple[str, str]]:
    """The known names, and the lines with their files' names, that these steps use before seeing them.

    A call needs all of its own, so they share one call's worth between them.
    """
    worth: Counter[str | tuple[str, str]] = Counter()
    shown, tools = "", Tools()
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


def by_hindsight(sheet: Sheet, offers: list[Offer], steps: Sequence[Step]) -> Iterator[Sample]:
    pool, now = sheet.material.pool, len(sheet.material.steps)
    worth = used_unseen(steps[now : now + HORIZON], pool.names.keys())
    texts = [text for text, name in pool.names.items() if max(name.seen, name.used) < now]
    for text, own in zip(texts, ranking.name_features(pool, now, texts), strict=True):
        yield "name", dict(zip(ranking.NAME_FEATURES, own, strict=True)), min(worth[text], 1)
    blocks = [offer for offer in offers if "block" in offer.features]
    lines = [
        [
            (basename(offer.piece.record.path), line.strip())
            for line in offer.piece.source.split("\n")
        ]
        for offer in blocks
    ]
    whole = ("signature" not in offer.features for offer in blocks)
    twins = Counter(chain(*compress(lines, whole)))
    for offer, own in zip(blocks, lines, strict=True):
        yield (
            "block",
            offer.features["block"],
            min(sum(worth[line] / max(twins[line], 1) for line in own), 1),
        )


def plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.replace("you> ", "").lower()))


def by_needs(offers: list[Offer], needs: list[dict]) -> Iterator[Sample]:
    """A need that many pieces show is shared between them."""
    offers = [offer for offer in offers if offer.features.keys() - {"block"}]
    texts = [plain(offer.piece.passage.text) for offer in offers]
    labels = np.zeros(len(offers))
    for need in needs:
        lists = [list(map(plain, spans)) for spans in need["spans"]]
        shares = np.array(
            [max(np.mean([span in text for span in spans]) for spans in lists) for text in texts]
        )
        labels += shares / max(shares.sum(), 1) ** SHARING
    for offer, label in zip(offers, labels, strict=True):
        (model,) = offer.features.keys() - {"block"}
        yield model, offer.features[model], min(label, 1)


def samples(path: Path, needs: Path | None) -> Iterator[Sample]:
    run, history = logs.read(path), History("")
    history.update(run.messages)
    labelled = needs and needs / f"{path.name.partition('.')[0]}.json"
    cuts = json.loads(labelled.read_bytes()) if labelled else []
    cuts = {cut["call"]: cut["needs"] for cut in cuts}
    seen: list[tuple[Sheet, list[Offer]]] = []
    writing.choose = lambda sheet, offers, _: seen.append((sheet, list(offers)))
    with Context(store=":memory:", budget=10**7, window=10**8) as context:
        for number, call in enumerate(run.calls, 1):
            if number in cuts or number % STRIDE == 0:
                context.view(run.messages[: call.at], fold=True)
            while seen:
                sheet, offers = seen.pop()
                yield from by_hindsight(sheet, offers, history.steps)
                yield from by_needs(offers, cuts[number]) if number in cuts else ()


def fit(model: str, rows: list[tuple[dict[str, float], float]]) -> dict[str, float]:
    """Logistic regression by Newton's method."""
    names = list(dict.fromkeys(chain(["base"], *(own for own, _ in rows))))
    features = np.array(
        [[own.get(name, name == "base") for name in names] for own, _ in rows], float
    )
    labels = np.array([label for _, label in rows])
    given = GIVEN.get(model, {})
    free = np.array([name not in given for name in names])
    weights = np.array([given.get(name, 0.0) for name in names])
    penalty = np.eye(len(names)) * RIDGE[model]
    weights[0], penalty[0, 0] = np.log(labels.mean()), 0
    for _ in range(30):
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
    parser.add_argument("--needs", type=Path, help="a folder of labelled cuts")
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    rows = defaultdict(list)
    for path in logs.find(options.logs):
        for model, features, label in samples(path, options.needs):
            rows[model].append((features, label))
    text = json.dumps(
        ranking.WEIGHTS | {model: fit(model, rows[model]) for model in rows}, indent=2
    )
    if options.write:
        Path(ranking.__file__).with_suffix(".json").write_text(text + "\n")
    else:
        print(text)


if __name__ == "__main__":
    main()
