"""Calls that several logs hold were paid for once."""

import json
from copy import deepcopy

import pytest
from recording import Log
from typer.testing import CliRunner

from carryon.cli import app


def report(command, *paths):
    more = ["--budget", "3000"] if command == "replay" else []
    result = CliRunner().invoke(app, [command, *map(str, paths), *more, "--json"])
    return json.loads(result.stdout)


def saved(log, name, hour=10):
    log.path = log.path.with_name(f"{name}.jsonl")
    for second, row in enumerate(log.rows):
        if hour:
            row["timestamp"] = f"2026-09-01T{hour}:{second // 60:02}:{second % 60:02}Z"
    return log.save()


@pytest.fixture
def trunk(tmp_path):
    log = Log(tmp_path)
    log.filler(12, lines=40)
    log.compact("Twelve files were read.")
    log.edit("other1.py", "other1_value_3 = compute_other1(3)", "gone")
    return log


def branch(trunk, name):
    log = deepcopy(trunk)
    log.run(f"make {name}", "ok")
    log.filler(10, lines=40)
    return saved(log, name)


def test_two_forks_cost_what_each_does_less_their_trunk(trunk):
    paths = branch(trunk, "left"), branch(trunk, "right"), saved(trunk, "trunk")
    both = report("replay", *paths[:2])
    left, right, common = (report("replay", path) for path in paths)
    assert [(run["calls"], run["shared"]) for run in both["runs"]] == [(24, 0), (11, 13)]
    assert common["total"]["carryon"]["folds"] and common["total"]["recorded"]["fold_calls"]
    for name, totals in both["total"].items():
        for figure in ("tokens", "cost", "charged", "output_cost", "folds", "fold_calls", "misses"):
            a, b, c = (each["total"][name][figure] for each in (left, right, common))
            assert totals[figure] == pytest.approx(a + b - c, abs=1e-5), (name, figure)
    a, b, c = (each["saving"]["floor"] for each in (left, right, common))
    assert both["saving"]["floor"] == pytest.approx(a + b - c, abs=1e-5)


def test_a_copy_adds_nothing(trunk):
    paths = saved(trunk, "first"), saved(trunk, "copy")
    assert report("replay", *paths)["saving"] == report("replay", paths[0])["saving"]
    assert [len(run["compactions"]) for run in report("audit", *paths)["runs"]] == [1, 0]


@pytest.mark.parametrize("hours", [(10, 11), (None, None)])
def test_a_rerun_that_went_the_same_way_counts_whole(trunk, hours):
    paths = [saved(trunk, f"try{n}", hour) for n, hour in enumerate(hours)]
    assert [run["calls"] for run in report("replay", *paths)["runs"]] == [13, 13]
