"""A view obeys its provider's rules, whatever the history holds."""

import pytest
import rules
from scripted import (
    MARKER,
    Agent,
    Call,
    Habits,
    bash,
    filler,
    fold,
    picture,
    start,
)

from carryon import Context

each_format = pytest.mark.parametrize("format", rules.FORMATS)


@each_format
def test_seven_parallel_calls_stay_or_go_with_their_results(format):
    agent = start(format)
    for turn in range(4):
        calls = [bash(f"./probe {turn}{n}", f"probe-{turn}{n}\n{filler(200, n)}") for n in range(7)]
        agent.reply("", *calls)
        agent.ask()
        assert all(call.result in agent.text for call in calls)
    assert agent.folds


def test_signed_thinking_beside_calls_is_quoted_without_the_thinking():
    agent = start("anthropic", Habits(thinking=True))
    agent.work(8)
    agent.reply("Measuring.", Call("measure", {"part": "spout"}, "41 mm", image=picture(1)))
    agent.ask(fold=True)
    assert all(text in agent.checkpoint for text in ("Measuring.", "spout", "41 mm"))
    assert picture(1) in agent.text and "Hm." not in agent.text
    agent.work(2)


def test_a_client_may_strip_all_earlier_thinking():
    agent = start("anthropic", Habits(whole=False, thinking=True))
    checkpoint = fold(agent)
    agent.work(2)
    for message in agent.history[1::2]:
        del message["content"][0]
    agent.ask()
    assert agent.checkpoint == checkpoint


def test_an_opaque_compaction_item_passes_whole_before_the_checkpoint():
    agent, item = start("responses"), {"type": "compaction", "encrypted_content": "gAAAAopaque"}
    agent.work(2)
    agent.add(item)
    for _ in range(2):
        fold(agent)
        assert agent.view["input"][1] == item


def test_a_signed_compaction_block_stays_first():
    block = {"type": "compaction", "content": "The story so far.", "signature": "signed"}
    agent = Agent("anthropic", Context(budget=4_000, store=":memory:"), Habits(thinking=True))
    agent.add({"role": "assistant", "content": [block]})
    agent.user("Go on with the lid.")
    assert "Go on with the lid." in fold(agent)
    assert agent.view["messages"][0]["content"] == [block]


@pytest.mark.parametrize("thinking", [False, True])
def test_a_threshold_compaction_block_outlives_a_fold(thinking):
    block = {"type": "compaction", "content": "The story so far.", "encrypted_content": "opaque"}
    agent = start("anthropic", Habits(thinking=thinking))
    agent.work(2)
    agent.history[-2]["content"].append(block)
    fold(agent)
    assert any(block in rules.blocks(message["content"]) for message in agent.view["messages"])


def test_a_final_compaction_trigger_stays_final():
    agent = start("responses")
    agent.work(8)
    agent.context.pin("Keep the lid blue.")
    agent.history.append({"type": "compaction_trigger"})
    assert agent.ask(fold=True)["input"][-1] == {"type": "compaction_trigger"}


@pytest.mark.parametrize("thinking", [False, True])
def test_a_paused_server_tool_gets_no_user_message_after_it(thinking):
    agent = start("anthropic", Habits(thinking=thinking))
    agent.work(8)
    agent.ask()
    call = {"type": "server_tool_use", "id": "srv1", "name": "web_search", "input": {"query": "x"}}
    paused = {"role": "assistant", "content": [*agent.thought(), call]}
    agent.add(paused)
    agent.context.pin("Keep the lid blue.")
    assert agent.ask(fold=True)["messages"][-1] == paused


@pytest.mark.parametrize("thinking", [False, True])
def test_a_breakpoint_on_a_folded_step_moves_to_the_checkpoint(thinking):
    agent = start("anthropic", Habits(thinking=thinking))
    agent.work(3)
    agent.history[-1]["content"][0]["cache_control"] = MARKER
    fold(agent)
    last_blocks = [rules.blocks(message["content"])[-1] for message in agent.view["messages"]]
    (end,) = [block for block in last_blocks if block.get("text", "").endswith("</checkpoint>")]
    assert end["cache_control"] == MARKER


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("way", ["reference", "addition", "server", "responses"])
def test_a_deferred_tool_can_be_called_after_a_fold(way, thinking):
    format = "responses" if way == "responses" else "anthropic"
    agent = start(format, Habits(thinking=thinking, reminders=way != "addition"))
    agent.tools += [agent.tool("weigh", defer_loading=True)]
    reference = {"type": "tool_reference", "tool_name": "weigh"}
    if way == "reference":
        agent.reply("", Call("ToolSearch", {"query": "weigh"}, [reference]), bash("ls"))
    elif way == "responses":
        call = {"type": "tool_search_call", "call_id": "ts1", "arguments": {"query": "weigh"}}
        agent.add(call, {"type": "tool_search_output", "call_id": "ts1", "tools": agent.tools[-1:]})
    elif way == "addition":
        agent.work(1)
        addition = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "weigh"}}
        agent.history.append({"role": "system", "content": [addition]})
    else:
        agent.work(1)
        agent.history[2]["content"][-1:-1] = [
            {"type": "server_tool_use", "id": "srv1", "name": "tool_search", "input": {}},
            {"type": "tool_search_tool_result", "tool_use_id": "srv1", "content": [reference]},
        ]
    for _ in range(2):
        fold(agent)
        assert "weigh" in rules.callable_tools(agent.view)
        agent.reply("", Call("weigh", {}, "900 g"))


def test_anthropics_signed_reasoning_through_a_gateway_never_follows_a_checkpoint():
    agent = start("chat")
    agent.work(8)
    detail = {"type": "reasoning.text", "signature": "sealed", "format": "anthropic-claude-v1"}
    agent.history[-2]["reasoning_details"] = [detail]
    agent.ask(fold=True)
    assert agent.checkpoint and "sealed" not in agent.text
