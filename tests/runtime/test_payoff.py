"""Within the budget, a fold comes when it pays at the request's own prices."""

import pytest
from scripted import filler

from carryon import Context
from carryon.runtime import caching

MARK = {"type": "ephemeral"}
LONG_MARK = {"type": "ephemeral", "ttl": "1h"}


class Run:
    """A conversation on a clock of its own, served by two replicas in turn."""

    def __init__(self, store, model="claude-opus-4-6", budget=100_000, **fields):
        self.now, self.fields = 1e9, {"model": model, **fields}
        self.replicas = [Context(store=store, budget=budget, clock=lambda: self.now) for _ in "ab"]
        self.history = [{"role": "user", "content": "Survey the shelves."}]

    def step(self, words, pause=5):
        id = f"t{len(self.history)}"
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": f"./scan {id}"}}
        result = {"type": "tool_result", "tool_use_id": id, "content": filler(words, len(id))}
        self.history += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
        self.now += pause
        self.replicas.reverse()
        return self.ask(self.replicas[0])

    def ask(self, replica, **options):
        return replica.view({**self.fields, "messages": self.history}, **options)

    def is_folded(self, view):
        return view["messages"] != self.history

    def steps_to_a_fold(self):
        return next(n for n in range(1, 200) if self.is_folded(self.step(600)))


def test_the_first_fold_comes_before_the_budget_and_sooner_where_writes_are_cheap(tmp_path):
    usual = Run(tmp_path / "usual.db").steps_to_a_fold()
    dear = Run(tmp_path / "dear.db", "claude-opus-5-6", cache_control=LONG_MARK).steps_to_a_fold()
    unpaying = Run(tmp_path / "free.db", "deepseek-chat", budget=45_000)
    assert usual < dear
    assert not any(unpaying.is_folded(unpaying.step(600)) for _ in range(usual))


@pytest.mark.parametrize(
    ("fields", "pause", "folds"),
    [
        ({}, 240, False),
        ({}, 360, True),
        ({"cache_control": LONG_MARK}, 3_000, False),
        ({"cache_control": LONG_MARK}, 4_000, True),
        ({"model": "gpt-5.6"}, 1_500, False),
        ({"model": "gpt-5.6"}, 2_000, True),
    ],
)
def test_a_fold_is_free_once_the_cache_has_expired(tmp_path, fields, pause, folds):
    run = Run(tmp_path / "store.db", **fields)
    assert not any(run.is_folded(run.step(6_000)) for _ in range(3))
    view = run.step(10, pause)
    assert run.is_folded(view) == folds
    run.now += 5_000  # a retry is answered alike, however late and by whichever replica
    assert run.ask(run.replicas[1]) == view


def test_a_preview_sees_the_pause_too(tmp_path):
    run = Run(tmp_path / "store.db")
    for _ in range(4):
        run.step(6_000)
    run.history += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Next."}]
    run.now += 600
    assert run.is_folded(run.ask(run.replicas[0], preview=True))


def test_a_pause_frees_only_the_call_that_follows_it(tmp_path):
    run = Run(tmp_path / "store.db")
    run.step(10)
    assert not run.is_folded(run.step(20_000, pause=900))  # the newest step would stay whole
    assert not run.is_folded(run.step(10))


def test_a_short_conversation_is_left_alone_however_long_it_waits(tmp_path):
    run = Run(tmp_path / "store.db")
    assert not any(run.is_folded(run.step(50, pause=10_000)) for _ in range(30))


@pytest.mark.parametrize(
    ("model", "fields", "marks", "life", "rewrite"),
    [
        ("claude-opus-5-6", {}, {3: MARK}, 300, 24),
        ("claude-opus-5-6", {}, {0: MARK, 3: LONG_MARK}, 3_600, 39),
        ("our-gateways-name", {}, {3: MARK}, 300, 11.5),
        ("gpt-5.4", {"prompt_cache_retention": "24h"}, {}, 86_400, 9),
        ("gpt-5.6", {"prompt_cache_options": {"ttl": "12h"}}, {}, 43_200, 11.5),
        ("", {"cache_control": {"ttl": ["soon"]}}, {}, 3_600, 11.5),
    ],
)
def test_a_request_names_its_cache(model, fields, marks, life, rewrite):
    cache = caching.terms(model, fields, marks)
    assert (cache.life, cache.rewrite) == (life, pytest.approx(rewrite))
