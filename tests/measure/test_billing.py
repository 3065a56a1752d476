"""A replay bills a run as its provider would."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from recording import Log, source

from carryon import logs, models, wire
from carryon.core.usage import Usage
from carryon.errors import SettingsError
from carryon.measure.replay import Comparison, compare, replay, saving

MODEL = "claude-opus-4-6"
PRICES = models.facts(MODEL)
PROMPT = 12_000  # tokens of system prompt and tools


def timed(log, pauses=()):
    """Ten seconds a row, and `pauses` gives the further seconds before some calls, from 0."""
    now, call = datetime(2026, 3, 2, tzinfo=UTC), 0
    for row in log.rows:
        call += row["type"] == "assistant"
        now += timedelta(seconds=10)
        if row["type"] == "user":
            now += timedelta(seconds=dict(pauses).get(call, 0))
        row["timestamp"] = now.isoformat()
        row["message"]["model"] = MODEL
    return log


def billed(log, thinking=0, lost=(), long=False):
    """Give each reply the usage of a provider that counts a token for three characters."""
    prompt, cached, call = PROMPT, 0, 0
    for row in timed(log).rows:
        message = row["message"]
        tokens = len(json.dumps(message["content"])) // 3
        if row.get("isCompactSummary"):
            prompt = cached = PROMPT
        if row["type"] == "assistant":
            cached = 0 if call in lost else cached
            tokens += thinking
            message["usage"] = {
                "input_tokens": 0,
                "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": prompt - cached,
                "cache_creation": {"ephemeral_1h_input_tokens": (prompt - cached) * long},
                "output_tokens": tokens,
            }
            cached, call = prompt, call + 1
        prompt += tokens
    return log


@pytest.fixture
def log(tmp_path):
    log = Log(tmp_path)
    log.filler(40, lines=60)
    return log


def replies(log):
    return [row["message"] for row in log.rows if row["type"] == "assistant"]


def totals(log, **options):
    return Comparison(logs.read(log.save()), **options).totals


def test_prices_follow_the_tier_and_the_life_of_the_cache():
    prices = models.facts("anthropic/claude-sonnet-4-5")
    assert prices.price(Usage(200_000)) == pytest.approx(0.6)
    assert prices.price(Usage(250_000, cached=250_000, output=1_000)) == pytest.approx(0.1725)
    assert prices.price(Usage(300_000, calls=3)) == pytest.approx(0.9)
    assert prices.price(Usage(2_000, written=2_000, written_long=1_000)) == pytest.approx(0.00975)


@pytest.mark.parametrize("habits", [{}, {"thinking": 2_000}, {"lost": (9, 30)}, {"long": True}])
def test_as_recorded_comes_near_the_logs_own_usage(log, habits):
    log.compact("Read forty files.")
    log.filler(10, lines=60)
    run = replay(billed(log, **habits).save(), {})
    truth = sum(PRICES.price(wire.usage_of(reply)) for reply in replies(log))
    recorded = run.strategies["recorded"]
    assert recorded.cost - recorded.fold_cost + recorded.output_cost == pytest.approx(truth, 0.01)
    assert run.reported_cost == pytest.approx(recorded.cost - recorded.fold_cost, 0.01)
    assert run.fixed_tokens == pytest.approx(PROMPT, 0.01)
    assert run.floor < min(run.strategies["carryon"].charged, recorded.cost)


def test_usage_that_the_replay_does_not_model_shows_as_a_gap(log):
    for reply in replies(billed(log))[1:]:
        reply["usage"]["cache_creation_input_tokens"] += 1_000
        reply["usage"]["cache_read_input_tokens"] -= 1_000
    run = replay(log.save(), {})
    assert run.reported_cost > run.strategies["recorded"].cost * 1.1


def test_the_agents_own_summary_is_paid_for(log):
    summary = source("summary", 100)
    log.compact(summary)
    log.filler(2)
    recorded = totals(timed(log))["recorded"]
    assert (recorded.fold_calls, totals(log)["full"].fold_calls) == (1, 0)
    least = PRICES.price(Usage(recorded.peak, cached=recorded.peak, output=len(summary) // 4))
    assert least < recorded.fold_cost < least * 2


def test_a_pause_costs_the_cache_where_the_log_has_no_usage(log):
    steady, brief, long = (totals(timed(log, {39: pause}))["full"] for pause in (0, 200, 400))
    rewritten = steady.peak * (PRICES.fresh - PRICES.cached) / models.MILLION
    assert brief.cost == steady.cost
    assert long.cost - steady.cost == pytest.approx(rewritten, 0.05)


def test_every_strategy_loses_its_cache_where_the_log_did(log):
    compared = compare(logs.read(billed(log, lost=(30,)).save()), {"budget": 10_000})
    for trace in compared.traces.values():
        assert trace.used[30].cached == 0 < PROMPT * 0.99 < trace.used[31].cached


def test_carryon_is_told_the_time_and_the_usage(log):
    run = logs.read(billed(log, thinking=6_000).save())
    compared = compare(run, {"budget": 30_000})
    assert compared.totals["carryon"].peak < PROMPT + 40_000 < compared.totals["window"].peak
    assert compared.traces["carryon"].strategy.now == run.calls[-1].time


def test_summed_usage_is_billed_but_is_not_a_size(log):
    plain = totals(billed(log))["full"]
    for reply in replies(log)[3::5]:
        once = {**reply["usage"], "type": "message"}
        doubled = {key: count * 2 for key, count in once.items() if isinstance(count, int)}
        reply["usage"] = {**doubled, "iterations": [once, once]}
    twice = totals(log)["full"]
    assert twice.peak == pytest.approx(plain.peak, 0.02)
    assert twice.cost > plain.cost * 1.1


def test_other_prices_change_the_cost_and_not_the_tokens(log):
    own, other = totals(billed(log))["full"], totals(log, prices="claude-haiku-4-5")["full"]
    assert (other.tokens, other.cost) == (own.tokens, pytest.approx(own.cost / 5, 0.001))
    with pytest.raises(SettingsError, match="no prices are known for 'opus'"):
        totals(log, prices="opus")


def test_a_saving_weighs_runs_by_their_cost(log):
    log.filler(60, lines=60)
    large = replay(billed(log).save(), {})
    del log.rows[5:]
    small = replay(log.save(), {})
    found = saving([large, small])
    assert (found.best, found.worst) == (large.share, 1.0)
    assert found.best < found.share < found.median < found.worst
