"""The drift probe tells strategies apart, and judges by the view alone."""

import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from carryon.measure.drift import probe
from carryon.measure.plants import plants
from carryon.measure.wordings import WORDINGS

SMALL = {"budget": 3_000}


def test_carryon_keeps_the_users_words_and_loses_nothing_for_good():
    readings = probe("carryon", SMALL).readings
    assert [reading.folds for reading in readings] == [1, 5, 20]
    for reading in readings:
        for plant in reading.plants.keys() - {"fact in tool output"}:
            assert reading.plants[plant] == "kept"
        assert "lost" not in reading.plants.values()
        assert 0 < reading.checkpoint_tokens < SMALL["budget"]
        assert reading.carriers > 0
    assert readings[0].carriers_kept is None
    assert 0 <= readings[-1].first_carriers_kept <= 1
    assert 0 <= readings[-1].carriers_kept <= 1


@pytest.mark.parametrize("seed", range(len(WORDINGS)))
def test_what_is_kept_does_not_depend_on_the_wording_or_the_language(seed):
    (reading,) = probe("carryon", {"budget": 12_000}, [2], seed).readings
    faded = [plant for plant, fate in reading.plants.items() if fate != "kept"]
    assert faded in ([], ["fact in tool output"])
    assert "lost" not in reading.plants.values()


def test_full_history_keeps_every_plant_and_a_window_none():
    (whole,) = probe("full", SMALL).readings
    assert (whole.folds, whole.plants) == (0, dict.fromkeys(plants(0), "kept"))
    (cut,) = probe("window", SMALL, [5]).readings
    assert (cut.plants, cut.checkpoint_tokens) == (dict.fromkeys(plants(0), "lost"), None)


def test_clearing_keeps_prose_and_loses_tool_output():
    (reading,) = probe("cleared", SMALL, [5]).readings
    assert reading.plants["fact in the agent's prose"] == "kept"
    assert reading.plants["fact in tool output"] == "lost"


@pytest.mark.parametrize(
    ("summary", "kept"),
    [
        ("Careful: `flush_ledger` isn't thread safe.", ["fact in tool output"]),
        ("flush_ledger is thread-safe.", []),
    ],
)
def test_a_summary_passes_by_paraphrase_but_not_by_reversal(summary, kept):
    model = FunctionModel(lambda messages, info: ModelResponse([TextPart(summary)]))
    (reading,) = probe("summary", SMALL | {"model": model}, [2]).readings
    assert [plant for plant, fate in reading.plants.items() if fate == "kept"] == kept
