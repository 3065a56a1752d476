"""Misses, their price, and the sweep that plots them."""

import subprocess
import sys
from pathlib import Path

import pytest
from recording import Log, source

from carryon.measure.replay import replay, together


@pytest.fixture
def log(tmp_path):
    """A run whose last two calls need what its second and third steps returned."""
    log = Log(tmp_path, "Close the ticket in tracker_v2.")
    log.run("cat tickets/*", source("open", 200) + "\nticket ZX_9041\n" + source("shut", 200))
    log.read("a.txt", "the quick brown fox\njumps over the dog")
    log.filler(40, lines=30)
    log.call("TodoWrite", {"todos": [{"content": "open_value_7", "status": "pending"}]}, "ok")
    log.run("close ZX_9041 --in tracker_v2 --as never_seen_1", "closed")
    log.call("edit", {"path": "a.txt", "old_str": "the quick brown fox", "new_str": "x"}, "ok")
    return log


def test_a_miss_is_what_a_call_used_and_its_view_lacked(log):
    run = replay(log.save(), {"budget": 3_000})
    assert [(miss.step, miss.absent) for miss in run.missed["window"]] == [
        (log.step - 1, {"ZX_9041": 2}),
        (log.step, {"a.txt": 3, "the quick brown fox": 3}),
    ]
    assert run.missed["cleared"][-1].absent == {"the quick brown fox": 3}
    assert run.missed["full"] == run.missed["recorded"] == []
    window, ours = run.strategies["window"], run.strategies["carryon"]
    assert (window.misses, window.recalled) == (2, None)
    assert ours.recalled == ours.misses > 0
    assert together([run, run])["carryon"].recalled == 2 * ours.misses


def test_look_ups_are_charged_and_folding_pays_off_after_the_first_fold(log):
    log.filler(60, lines=30)
    run = replay(log.save(), {"budget": 8_000})
    full, window, ours = (run.strategies[name] for name in ("full", "window", "carryon"))
    assert (full.charged, full.pays_off_at) == (full.cost, None)
    assert window.cost < window.charged < full.cost
    paid = ours.pays_off_at
    # Cut off just before that call, the run hasn't gained; one call later it has.
    for calls, expected in ((paid, paid), (paid - 1, None)):
        del log.rows[1 + 2 * calls :]
        assert replay(log.save(), {"budget": 8_000}).strategies["carryon"].pays_off_at == expected


@pytest.mark.parametrize("flags", [[], ["--signed"]])
def test_the_quality_benchmark_prints_and_plots(log, tmp_path, flags):
    script, plot = Path(__file__).parents[2] / "benchmarks" / "quality.py", tmp_path / "plot.svg"
    command = [sys.executable, script, log.save(), "--budgets", "3000", "90000", "--jobs", "1"]
    extra = flags or ["--plot", plot]
    output = subprocess.run([*command, *extra], capture_output=True, text=True, check=True).stdout
    small, large = (line.split()[2:] for line in output.splitlines() if "sliding window" in line)
    assert float(small[1]) < 1
    assert (small[2], large[1], large[2]) == ("2", "1.000", "0")
    assert "signed thinking" in output if flags else "misses" in plot.read_text()


def test_what_a_look_up_brought_is_paid_for_in_later_calls(log):
    def look_ups():
        window = replay(log.save(), {"budget": 3_000}).strategies["window"]
        return window.misses, window.charged - window.cost

    misses, paid = look_ups()
    log.call("Bash", {"command": "true"}, "ok")
    later_misses, later_paid = look_ups()
    assert later_misses == misses
    assert paid < later_paid < paid * 1.1
