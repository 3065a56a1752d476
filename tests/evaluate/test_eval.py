"""`carryon eval`, with scripted models."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    ContentImage,
    ContentReasoning,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    modelapi,
)
from inspect_ai.tool import ToolCall
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from carryon import models
from carryon.cli import app
from carryon.errors import SettingsError
from carryon.evaluate import catalog, trial
from carryon.evaluate.messages import as_chat, from_chat
from carryon.evaluate.results import FoldRecord, Result, compare, interval
from carryon.evaluate.running import Evaluation, Plan
from carryon.evaluate.spending import Purse
from carryon.measure import strategies

SMALL = "--agent scripted --samples 1 -T length=4 --budget 1100"
OUTSIDE = """
from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa
from inspect_ai.tool import ToolDef

async def page(number: int):
    return f"Page {number}. " + "Many words that do not matter. " * 50

@task
def reading(sandbox=None, question="Read on."):
    agent = react(tools=[ToolDef(page, None, "Read a page.", {"number": "Which."})])
    sample = Sample(question, target="done")
    return Task([sample], solver=agent, scorer=model_graded_qa(), sandbox=sandbox)
"""
SHUFFLED = """
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.scorer import match

@task
def quiz():
    dataset = MemoryDataset([Sample(f"Question {n}") for n in range(100)])
    dataset.shuffle()
    return Task(dataset, scorer=match())
"""
sent = []


@modelapi("reader")
class Reader(ModelAPI):
    """It reads six pages, or searches once, and grades. Each call has 1,000 tokens in, 10 out."""

    async def generate(self, input, tools, tool_choice, config):
        sent.append(input)
        last, names = input[-1].text, {tool.name for tool in tools}
        page = int([0, *re.findall(r"Page (\d+)", last)][-1])
        if last.startswith("Fail"):
            raise ValueError("\x1b[31m[bold]no[/bold] <b>such</b> page[/]")
        if not tools and "Mumble" in last:
            output = ModelOutput.from_content("", "Hard to say.")
        elif not tools:
            output = ModelOutput.from_content("", f"GRADE: {'I' if 'Nobody' in last else 'C'}")
        elif "search" in names and input[-1].role == "user":
            output = ModelOutput.for_tool_call("", "search", {"query": last.splitlines()[-1]})
        elif "docid" in last:
            output = ModelOutput.for_tool_call("", "get_document", {"docid": last[6]})
        elif "search" in names:
            output = ModelOutput.from_content("", "Ann" if "Ann" in last else "Nobody")
        elif page < 6:
            output = ModelOutput.for_tool_call("", "page", {"number": page + 1})
        else:
            output = ModelOutput.for_tool_call("", "submit", {"answer": "done"})
        output.usage = ModelUsage(input_tokens=600, input_tokens_cache_read=400, output_tokens=10)
        return output

    async def count_text_tokens(self, text):
        return len(text) // 4

    async def compact(self, input, tools, config, instructions=None):
        kept = ChatMessageUser(content=f"Compacted at {input[-1].text[:7]}")
        return [kept], ModelUsage(input_tokens=70, output_tokens=7)


@pytest.fixture
def outside():
    sent.clear()
    Path("reading.py").write_text(OUTSIDE)
    return "eval reading.py --agent reader/claude-sonnet-4-5 --budget 1100"


def by_strategy(output):
    return {sample["strategy"]: sample for sample in json.loads(output.out)["samples"]}


def test_the_four_tasks_under_three_strategies(command):
    line = f"eval {SMALL} --strategy full --strategy window --strategy carryon"
    report = json.loads(command(f"{line} --json").out)
    scores = {(s["task"], s["strategy"]): s["binary"] for s in report["samples"]}
    assert scores == {
        (task, strategy): float(strategy != "window")
        for task in ("deck", "page", "research", "app")
        for strategy in ("full", "window", "carryon")
    }
    assert all(bool(s["folds"]) == (s["strategy"] != "full") for s in report["samples"])

    folds = list(map(json.loads, Path("carryon-eval/folds.jsonl").read_text().splitlines()))
    assert len(folds) == sum(sample["folds"] for sample in report["samples"])
    for fold in folds:
        assert fold["tokens_after"] < fold["tokens_before"]
        assert fold["text"].startswith("<checkpoint") == (fold["strategy"] == "carryon")

    table = command(line).out
    assert table.startswith("A check of the mechanism") and "window - full" in table
    assert "spent $0.00" in table  # nothing was run again


def test_a_run_stops_at_its_limit_and_resumes(command):
    line = "eval deck --agent scripted -M max_connections=1 --samples 2 -T length=1"
    line += " --strategy full --json"
    stopped = command(f"{line} --spend 0.01", code=1)
    assert "the spending limit is reached" in stopped.err
    first, second = json.loads(stopped.out), json.loads(command(line).out)
    assert (first["unfinished"], second["unfinished"]) == (1, 0)
    kept, redone = second["samples"]
    assert first["samples"] == [kept] and 0.01 <= first["spent"] < kept["cost"] + redone["cost"]
    assert second["spent"] == pytest.approx(redone["cost"])

    added = json.loads(command(f"{line} --strategy cleared").out)
    assert added["spent"] == pytest.approx(kept["cost"] + redone["cost"])
    assert len(added["samples"]) == 4
    with pytest.raises(SettingsError, match="another budget"):
        command(f"{line} --budget 900")


def test_fold_calls_are_counted_and_charged():
    def summarise(messages, info):
        usage = RequestUsage(input_tokens=1_000, output_tokens=100)
        return ModelResponse([TextPart("Request 9: Nothing is left.")], usage=usage)

    purse, options = Purse(), {"budget": 1_100, "model": FunctionModel(summarise)}
    evaluation = Evaluation(Plan(["deck"], "scripted", 1, {"length": 3}), purse)
    (result,) = evaluation.run(["summary"], options, Path("out")).results
    assert (result.fold_calls, result.fold_tokens, len(result.folds)) == (1, 1_100, 1)
    each = (1_000 * models.ASSUMED.uncached + 100 * models.ASSUMED.output) / 1e6
    assert result.fold_cost == pytest.approx(each)
    assert result.cost == pytest.approx(purse.spent) and result.cost > each


def test_reading_again_counts_as_rework(command):
    line = "eval deck --agent scripted --samples 1 -T length=1 -T words=900 --budget 500 --json"
    samples = by_strategy(command(f"{line} --strategy full --strategy cleared"))
    assert not any(samples["full"]["repeats"].values())
    assert samples["cleared"]["repeats"]["fetched again"] > 0


def test_an_outside_task_keeps_its_own_agent_and_grader(command, outside):
    line = f"{outside} --strategy full --strategy carryon --strategy native --json"
    report = command(line)
    full, ours, native = map(by_strategy(report).get, ("full", "carryon", "native"))
    assert [sample["binary"] for sample in (full, ours, native)] == [1, 1, 1]
    assert (full["calls"], full["tokens"], full["broken"]) == (7, 7_070, None)  # not the grader's
    prices = models.facts("claude-sonnet-4-5")
    call = (600 * prices.uncached + 400 * prices.cached + 10 * prices.output) / 1e6
    assert full["cost"] == pytest.approx(7 * call)
    paid = sum(sample["cost"] for sample in (full, ours, native)) + 3 * call
    assert json.loads(report.out)["spent"] == pytest.approx(paid)

    texts = [message.text for view in sent for message in view]
    assert ours["folds"] and any(text.startswith("<checkpoint") for text in texts)
    assert native["folds"] == native["fold_calls"] == native["fold_tokens"] / 77 > 0
    assert any(text.startswith("Compacted") for text in texts)


def test_an_error_reaches_the_terminal_as_text(command, outside):
    output = command(f"{outside} --strategy full -T question=Fail", code=1)
    assert "[bold]no[/bold] <b>such</b> page[/]" in output.err
    assert "\x1b" not in output.out + output.err


def test_a_sample_that_its_grader_left_unscored_counts_as_failed(command, outside):
    (sample,) = by_strategy(
        command(f"{outside} --strategy full -T question=Mumble --json")
    ).values()
    assert (sample["binary"], sample["partial"]) == (0, 0)
    assert "Grade not found" in sample["explanation"]


def test_a_task_that_shuffles_has_the_same_samples_when_it_is_resumed():
    Path("quiz.py").write_text(SHUFFLED)
    first, again = (
        [(sample.id, sample.input) for sample in catalog.tasks("quiz.py", 5, {})[0].dataset]
        for _ in range(2)
    )
    assert first == again and len(first) == 5


def test_browsecomp_plus_from_local_files(command):
    def write(name, *rows):
        Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))

    write(
        "c.jsonl",
        {"docid": "1", "text": "Tea is a drink."},
        {"docid": "2", "text": "Ann builds kilns."},
    )
    write(
        "q.jsonl",
        {"query_id": "7", "query": 'Who is building a "kiln?', "answer": "Ann", "gold_docs": []},
        {"query_id": "8", "query": "Who makes tea?", "answer": "Bo"},
    )
    line = "eval browsecomp-plus --agent reader/x --strategy carryon -T questions=q.jsonl --json"
    samples = json.loads(command(f"{line} -T corpus=c.jsonl").out)["samples"]
    assert [(s["sample"], s["binary"], s["calls"]) for s in samples] == [("7", 1, 3), ("8", 0, 3)]
    with pytest.raises(SettingsError, match=r"q\.jsonl, line 1: .*docid"):
        command(f"{line} -T corpus=q.jsonl")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("eval deck", "--agent"),
        ("eval nothing --agent scripted", "there is no task nothing"),
        ("eval deck --agent nobody", "agent nobody"),
        ("eval deck --agent scripted -T length=0", "above 0"),
        ("eval deck --agent scripted -T length", "NAME=VALUE"),
        ("eval deck --agent scripted -T colour=red", "colour"),
        ("eval deck --agent scripted --strategy best", "must be one of"),
        ("eval deck --agent scripted --strategy summary", "needs a model"),
        ("eval deck --agent scripted --strategy native", "no native compaction"),
        ("eval deck --agent scripted --out reading.py", "can't hold a run"),
        ("eval reading.py --agent reader/x -T sandbox=local", "on this machine"),
    ],
)
def test_a_wrong_command_is_refused_before_any_call(command, outside, line, reason):
    with pytest.raises(SettingsError, match=reason):
        command(line)
    assert not sent and not Path("carryon-eval").exists()


def test_the_manuals_commands_parse_and_it_names_every_strategy():
    page = (Path(__file__).parents[2] / "docs/evaluating.md").read_text("utf-8")
    shared = re.search(r"^compare=\((.*)\)$", page, re.M)[1]
    text = page.replace("\\\n", "").replace('"${compare[@]}"', shared)
    lines = re.findall(r"^(?:\w+=\w+ )?carryon (\w+) (.*)", text, re.M)
    assert len(lines) >= 10
    for name, line in lines:
        command = typer.main.get_command(app).commands[name]
        given = command.make_context(name, shlex.split(line, comments=True)).params
        assert name == "tune" or set(given["strategy"] or ()) <= set(trial.NAMES)
    assert [name for name in trial.NAMES if f"`{name}`" not in page] == []


def history_of(**seal):
    messages = [ChatMessageUser(content="Look.")]
    for n in map(str, range(4)):
        thought = [ContentReasoning(reasoning="Hm.", **seal)]
        call = ToolCall(n, "screenshot", {})
        messages += [
            ChatMessageAssistant(content=thought, tool_calls=[call]),
            ChatMessageTool(
                content=[ContentImage(image=f"data:image/png;base64,{n}")], tool_call_id=n
            ),
        ]
    return messages


def viewed(name, messages):
    history = as_chat(messages)
    return from_chat(strategies.make(name, budget=3_000).view(history), history, messages)


def test_kept_messages_are_sent_as_they_were():
    messages = history_of()
    head, checkpoint, call, result, _, _, *tail = viewed("carryon", messages)
    assert result.tool_call_id == call.tool_calls[0].id
    assert checkpoint.text.startswith("<checkpoint")
    assert list(map(id, [head, *tail])) == list(map(id, [messages[0], *messages[-2:]]))
    cleared = viewed("cleared", messages)[2]
    assert (cleared.text, cleared.tool_call_id) == ("[cleared]", "0")


@pytest.mark.parametrize("seal", [{"signature": "sealed"}, {"redacted": True}])
def test_signed_thinking_never_follows_a_checkpoint(seal):
    messages = history_of(**seal)
    *_, end = viewed("carryon", messages)
    assert end.text.endswith("</checkpoint>")
    assert end.content[1:] == messages[-1].content  # the newest step is quoted, with its image


def result(sample, strategy, partial, folds=0):
    return Result(
        1, 1, 0.0, 0, 0, 0.0, 0, {}, {}, [FoldRecord(1, 2, 1, "")] * folds,
        "task", str(sample), strategy, 0.0, partial, None, "",
    )  # fmt: skip


def test_differences_are_paired_and_split_by_folds():
    results = [result(n, "full", n / 10) for n in range(8)]  # the last has no pair
    results += [result(n, "ours", n / 10 + 0.25, folds=min(n, 3)) for n in range(7)]
    rows = {row.group: row for row in compare(results, ["full", "ours"]) if row.strategy == "ours"}
    assert {group: row.pairs for group, row in rows.items()} == {
        "all": 7,
        "0": 1,
        "1-2": 2,
        "3-5": 4,
    }
    assert rows["all"].measures["partial"].interval == pytest.approx((0.25, 0.25))
    assert rows["3-5"].measures["partial"].interval is None
    assert "broken" not in rows["all"].measures


def test_the_interval_matches_the_normal_one_on_many_pairs():
    assert interval([0, 1] * 50) == pytest.approx((0.5 - 0.098, 0.5 + 0.098), abs=0.015)
