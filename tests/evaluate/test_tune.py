"""`carryon tune`, with a scripted model that keeps codes only if its prompt asks for them."""

import json
import re
import sys
from pathlib import Path

import pytest
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from carryon.errors import CarryOnError, LogError, SettingsError
from carryon.evaluate.spending import Purse
from carryon.fold.model import client

if sys.version_info >= (3, 15):
    pytest.skip("GEPA has no release for this Python", allow_module_level=True)

from carryon.evaluate import tuning

POOR, GOOD = "Summarise in three words.", "Keep each request and each code exactly."
TUNE = "tune --strategy summary --model scripted --prompts poor"


@pytest.fixture(autouse=True)
def reflections(monkeypatch):
    """What the model was shown when it was asked for a better prompt."""
    shown = []

    async def reply(messages, info):
        brief = messages[-1].parts[-1].content
        if info.instructions == tuning.REFLECT:
            shown.append(brief)
            text = f"```\n{GOOD if re.search(r'B-[0-9]', brief) else POOR}\n```"
        else:
            kept = re.findall(r"Request \d+: .*|batch code is B-\d+", brief)
            text = "\n".join(kept if "code" in info.instructions else []) or "Work went on."
        return ModelResponse([TextPart(text)], usage=RequestUsage(input_tokens=1_000))

    monkeypatch.setattr(client, "infer_model", lambda name: FunctionModel(reply))
    Path("poor").mkdir()
    Path("poor/summary.md").write_text(POOR)
    return shown


@pytest.fixture
def logs():
    """Six logs of five calls. The last call needs a code that the first one was given."""
    Path("logs").mkdir()
    for n in range(6):
        messages = [{"role": "user", "content": "Send the batch."}]
        results = [f"The batch code is B-{n}0417.", *["Many words here. " * 80] * 3, "Sent."]
        for at, text in enumerate(results):
            arguments = json.dumps({"code": f"B-{n}0417"} if text == "Sent." else {})
            call = {
                "id": f"c{at}",
                "type": "function",
                "function": {"name": "go", "arguments": arguments},
            }
            messages += [
                {"role": "assistant", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": f"c{at}", "content": text},
            ]
        Path(f"logs/{n}.json").write_text(json.dumps(messages))
    return "logs --budget 800"


def test_a_poor_prompt_is_improved_against_misses(command, logs, reflections):
    report = json.loads(command(f"{TUNE} {logs} --runs 14 --json").out)
    assert (report["searched"], report["held_out"]) == (4, 2)
    assert (report["before"], report["after"]) == (0.8, 1.0)
    assert Path("carryon-prompts/summary.md").read_text() == f"{GOOD}\n"
    assert len(set(re.findall(r"B-\d+", "".join(reflections)))) <= 4  # none that was held out
    with pytest.raises(SettingsError, match="holds prompts already"):
        command(f"{TUNE} {logs}")


def test_a_poor_prompt_is_improved_against_task_scores(command):
    task = "--task app --agent scripted --samples 2 -T length=1 --budget 800"
    output = command(f"{TUNE} {task} --runs 3").out
    assert "0.000 before, 1.000 after" in output
    assert Path("carryon-prompts/summary.md").read_text() == f"{GOOD}\n"


def test_the_search_stops_at_the_limit(command, logs):
    report = json.loads(command(f"{TUNE} {logs} --spend 0.03 --json").out)
    assert 0 < report["spent"] <= 0.03
    assert (report["after"], report["written"]) == (None, [])


def tuned(objective, **more):
    options = {"model": "scripted", "prompts": "poor"}
    return tuning.tune(range(6), objective, "summary", options, Path("out"), Purse(), 14, **more)


def test_a_prompt_that_wins_only_in_the_search_is_not_written():
    batches = []

    def overfitting(cases, strategy, options):
        batches.append(set(cases))
        is_new = GOOD in Path(options["prompts"], "summary.md").read_text()
        return [
            tuning.Scored(0.9 if is_new and c not in batches[0] else 0.5, "", "B-1") for c in cases
        ]

    result = tuned(overfitting)
    assert (result.candidates, result.before, result.after, result.written) == (1, 0.5, 0.5, [])
    assert not Path("out").exists()
    held, *searched, last = batches
    assert held == last and not held & set().union(*searched)


def test_carryons_two_prompts_are_tuned_in_turn():
    def objective(cases, strategy, options):
        texts = [file.read_text() for file in Path(options["prompts"]).iterdir()]
        return [tuning.Scored(texts.count(f"{GOOD}\n") / 2, "", "B-1")] * len(cases)

    result = tuning.tune([1, 2], objective, "carryon", {"model": "x"}, Path("out"), Purse(), 7)
    assert (result.before, result.after) == (0, 1)
    assert [Path(file).name for file in result.written] == ["tracker.md", "compiler.md"]


def test_the_reflection_is_shown_no_credential(reflections):
    key = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    tuned(lambda cases, *_: [tuning.Scored(0.5, f"token {key}", f"Needed {key}")] * len(cases))
    assert reflections and key not in "".join(reflections)


def test_a_failing_reflection_is_an_error():
    async def fail(messages, info):
        raise ConnectionError

    with pytest.raises(CarryOnError, match="failed to propose a prompt: ConnectionError"):
        tuned(
            lambda cases, *_: [tuning.Scored(0.5)] * len(cases),
            reflection_model=FunctionModel(fail),
        )


def test_a_case_that_fails_late_in_the_search_keeps_what_was_found(caplog):
    runs = []

    def flaky(cases, strategy, options):
        runs.append(cases)
        if len(runs) == 6:  # the first after a better prompt was accepted
            raise CarryOnError("the provider is down")
        is_new = GOOD in Path(options["prompts"], "summary.md").read_text()
        return [tuning.Scored(0.9 if is_new else 0.5, "", "B-1")] * len(cases)

    result = tuning.tune(
        range(6), flaky, "summary", {"model": "x", "prompts": "poor"}, Path("out"), Purse(), 99
    )
    assert (result.before, result.after, len(runs)) == (0.5, 0.9, 7)
    assert Path("out/summary.md").read_text() == f"{GOOD}\n"
    assert "the provider is down" in caplog.text


def test_a_file_that_is_no_log_is_refused_before_any_call(command, logs, monkeypatch):
    Path("logs/1.meta.json").write_text("{}")
    monkeypatch.setattr(Purse, "check", lambda _: pytest.fail("a case ran"))
    with pytest.raises(LogError, match=r"meta\.json"):
        command(f"{TUNE} {logs}")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("tune", "either logs or --task"),
        ("tune logs --task app", "either logs or --task"),
        ("tune logs", "needs a fold model"),
        ("tune logs --reflection-model scripted", "needs a fold model"),
        ("tune logs --model scripted --out poor/summary.md/new", "can't be written"),
        ("tune logs --model scripted --strategy window", "must be one of"),
        ("tune logs/1.json --model scripted", "at least two"),
    ],
)
def test_a_wrong_command_is_refused(command, logs, line, reason):
    with pytest.raises(SettingsError, match=reason):
        command(line)
