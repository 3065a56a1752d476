"""What each reader makes of a small log."""

import json

import pytest

from carryon.calls.clients import RELAY_HEADER
from carryon.logs import Usage, read

NO_RESULT = "[no result recorded]"


@pytest.fixture
def load(tmp_path):
    def load(*rows):
        path = tmp_path / "log"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return read(path)

    return load


def text(words):
    return {"type": "text", "text": words}


def use(id_):
    return {"type": "tool_use", "id": id_, "name": "Bash", "input": {}}


def result(id_, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": id_, "content": content, **more}


def user(content):
    return {"role": "user", "content": content}


def assistant(content, **more):
    return {"role": "assistant", "content": content, **more}


def prompt(content, **more):
    return {"type": "user", "message": user(content), **more}


def reply(id_, *blocks, usage=None, model="m", **more):
    message = assistant(list(blocks), id=id_, usage=usage, model=model)
    return {"type": "assistant", "message": message, **more}


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


def contents(run):
    return [message["content"] for message in run.messages]


THINKING = {"type": "thinking", "thinking": "hm", "signature": "s"}


def test_claude_code_merges_a_reply_around_its_results(load):
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
    run = load(
        prompt("go", cwd="/srv/app"),
        reply("1", THINKING, usage=usage, timestamp="1970-01-01T00:01:00Z"),
        reply("1", use("a"), usage=usage),
        prompt([result("a", is_error=True)]),
        prompt("skill text", isMeta=True),
        {"type": "progress", "data": 3},
        reply("1", use("b"), use("c"), {"type": "novel"}, usage=usage),
        prompt([result("b")]),
    )
    reminder = text("<system-reminder>\nskill text\n</system-reminder>")
    assert contents(run) == [
        [text("go")],
        [THINKING, use("a"), use("b"), use("c"), {"type": "novel"}],
        [result("a", is_error=True), result("b"), result("c", NO_RESULT), reminder],
    ]
    assert [(c.at, c.usage, c.time) for c in run.calls] == [(1, Usage(321, 20, written=300), 60)]
    assert (run.source, run.wire, run.folder) == ("claude-code", "anthropic", "/srv/app")


@pytest.mark.parametrize("number", [-5, 10**400], ids=["negative", "huge"])
def test_an_impossible_count_or_time_is_unknown(load, number):
    made = reply("1", text("done"), usage={"input_tokens": number}, timestamp=number)
    assert [(call.usage, call.time) for call in load(prompt("go"), made).calls] == [(None, None)]


def test_claude_code_leaves_out_what_the_model_never_saw_again(load):
    run = load(
        prompt("one"),
        reply("1", text("No response requested."), model="<synthetic>"),
        prompt("side", isSidechain=True),
        reply("2", THINKING),
        prompt("<bash-stdout>kept as is</bash-stdout>", isMeta=True),
        reply("3", text("done")),
    )
    assert contents(run) == [
        [text("one"), text("<bash-stdout>kept as is</bash-stdout>")],
        [text("done")],
    ]


def test_claude_code_prunes_a_rewound_branch(load):
    run = load(
        prompt("one", uuid="a", parentUuid="missing"),
        reply("1", text("first"), uuid="b", parentUuid="a"),
        prompt("abandoned", uuid="c", parentUuid="b"),
        reply("2", text("abandoned"), uuid="d", parentUuid="c"),
        {"type": "system", "uuid": "e", "parentUuid": "b"},
        prompt("two", uuid="f", parentUuid="e"),
    )
    assert contents(run) == [[text("one")], [text("first")], [text("two")]]


ATTACHED = {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "stop"}}


@pytest.mark.parametrize(
    "delivery",
    [
        [],
        [queue("remove")],
        [ATTACHED],
        [queue("remove"), ATTACHED],
        [ATTACHED, queue("remove", "stop")],
        [queue("dequeue"), prompt("stop")],
    ],
)
def test_claude_code_keeps_a_queued_message_once(load, delivery):
    rows = [prompt("go"), reply("1", use("a")), queue("enqueue", "stop"), *delivery]
    assert contents(load(*rows, prompt([result("a")])))[-1] == [
        result("a"),
        text(f"{RELAY_HEADER}stop"),
    ]


def test_a_compaction_leaves_a_valid_history_on_both_sides(load):
    run = load(
        prompt("go"),
        reply("1", use("a")),
        prompt([result("a")]),
        prompt("summary", isCompactSummary=True),
        prompt("next"),
        reply("2", text("done")),
    )
    (compaction,) = run.compactions
    assert "summary" not in str(run.messages)
    assert (compaction.at, compaction.summary) == (run.calls[1].at, "summary")
    assert compaction.replacement == [user([text("summary"), text(f"{RELAY_HEADER}next")])]


def codex(kind, **payload):
    return {"type": kind, "payload": payload}


def said(role, words):
    return codex("response_item", type="message", role=role, content=words)


def count(total, last):
    usage = {"input_tokens": last, "cached_input_tokens": 1}
    info = {"total_token_usage": {"input_tokens": total}, "last_token_usage": usage}
    return codex("event_msg", type="token_count", info=info)


def test_codex(load):
    meta = codex("session_meta", cwd="/srv/app", base_instructions={"text": "Be brief."})
    run = load(
        meta,
        codex("turn_context", model="m"),
        said("user", "go"),
        codex("response_item", type="reasoning", summary=[]),
        codex("response_item", type="custom_tool_call", call_id="a", name="exec", input=""),
        count(10, 10),
        meta,
        said("user", "undone"),
        said("assistant", "undone"),
        codex("event_msg", type="thread_rolled_back", num_turns=1),
        codex("compacted", message="", replacement_history=[user("go")]),
        said("user", "again"),
        said("assistant", "done"),
        count(10, 10),
        count(25, 15),
        said("user", "more"),
        codex("response_item", type="reasoning", summary=[]),
    )
    assert [item.get("role", item["type"]) for item in run.messages] == [
        *("system", "user", "reasoning", "custom_tool_call", "custom_tool_call_output"),
        *("user", "assistant", "user"),
    ]
    assert run.messages[4]["output"] == NO_RESULT
    assert [(c.at, c.usage) for c in run.calls] == [(2, Usage(10, 1)), (6, Usage(15, 1))]
    assert [(c.at, c.summary, len(c.replacement)) for c in run.compactions] == [(6, None, 2)]
    assert (run.wire, run.model, run.folder) == ("responses", "m", "/srv/app")


def test_codex_has_its_instructions_and_its_summary_once(load):
    run = load(
        codex("session_meta", base_instructions={"text": "Be brief."}),
        said("developer", "Be brief."),
        said("user", "go"),
        said("assistant", "done"),
        count("10", "10"),
        said("assistant", "So far."),
        codex("compacted", message="Here is a summary:\nSo far."),
    )
    assert contents(run) == ["Be brief.", "go", "done"]
    assert [call.usage for call in run.calls] == [Usage(10, 1)]


def entry(id_, parent, message):
    return {"type": "message", "id": id_, "parentId": parent, "message": message}


def test_pi_follows_the_current_branch(load):
    call = {"type": "toolCall", "id": "a", "name": "Bash", "arguments": {}}
    failure = {"role": "toolResult", "toolCallId": "a", "content": [text("no")], "isError": True}
    run = load(
        {"type": "session", "cwd": "/srv/app"},
        entry("1", None, user("go")),
        entry("2", "1", assistant([text("abandoned")])),
        entry("3", "1", assistant([])),
        entry("4", "3", assistant([call], usage={"input": 1, "cacheRead": 2})),
        entry("5", "4", failure),
        {"type": "compaction", "id": "6", "summary": "so far", "firstKeptEntryId": "4"},
    )
    assert contents(run) == [[text("go")], [use("a")], [result("a", [text("no")], is_error=True)]]
    assert [call.usage for call in run.calls] == [Usage(3, 2)]
    assert run.compactions[0].replacement == [user("so far"), *run.messages[1:]]


def test_anthropic_roles_alternate_where_a_log_lacks_a_message(load):
    run = load(*[{"type": "message", "message": assistant([text(n)])} for n in "12"])
    assert [message["role"] for message in run.messages] == ["user", "assistant"] * 2


def test_opencode(load):
    def tool(id_, **state):
        return {"type": "tool", "callID": id_, "tool": "Bash", "state": state}

    def message(role, *parts, **info):
        return {"info": {"role": role, **info}, "parts": parts}

    messages = [
        message("user", text("go"), {**text("attached"), "synthetic": True}),
        message(
            "assistant",
            tool("a", status="completed", output="bad", metadata={"exit": 2}),
            tool("b", status="error", error="refused"),
            tool("c", status="running"),
            tokens={"input": 1, "cache": {"read": 2, "write": 4}},
        ),
        message("user", {"type": "compaction"}),
        message("assistant", text("so far"), summary=True),
    ]
    run = load({"info": {"directory": "/srv/app"}, "messages": messages})
    assert contents(run) == [
        [text("go"), text("<system-reminder>\nattached\n</system-reminder>")],
        [use("a"), use("b"), use("c")],
        [
            result("a", "Exit code 2\nbad"),
            result("b", "refused", is_error=True),
            result("c", NO_RESULT),
        ],
    ]
    assert [call.usage for call in run.calls] == [Usage(7, 2, written=4)]
    assert [(c.at, c.summary) for c in run.compactions] == [(3, "so far")]


def atif(*steps):
    return {"schema_version": "ATIF-v1.6", "steps": [{"source": "user", "message": "go"}, *steps]}


def test_atif_gathers_a_reply_and_strips_repeats(load):
    def ran(id_, output):
        return {
            "source": "agent",
            "message": f"Executed Bash {id_}",
            "tool_calls": [{"tool_call_id": id_, "function_name": "Bash", "arguments": {}}],
            "observation": {"results": [{"source_call_id": id_, "content": output}]},
        }

    summary = "This session is being continued from a previous conversation. So far…"
    run = load(
        atif(
            {"source": "agent", "message": "Looking.", "metrics": {"prompt_tokens": 9}},
            ran("a", 'hi\n\n[stdout]\nhi\n[metadata] {"x": 1}'),
            ran("b", "log:\n\n[stdout]\nnot a repeat"),
            {"source": "user", "message": summary},
        )
    )
    assert contents(run) == ["go", "Looking.", "hi", "log:\n\n[stdout]\nnot a repeat"]
    assert [call.usage for call in run.calls] == [Usage(9)]
    assert [c.summary for c in run.compactions] == [summary]


def test_a_text_only_atif_agent_stays_text(load):
    step = {"source": "agent", "message": "ls", "observation": {"results": [{"content": "a.py"}]}}
    assert load(atif(step, step)).messages == [user("go"), *[assistant("ls"), user("a.py")] * 2]


CALL = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": "{}"}}


def test_mini_swe_agent(load):
    extra = {"response": {"usage": {"prompt_tokens": 5}}}
    messages = [
        user("go"),
        assistant(None, tool_calls=[CALL], function_call=None, extra=extra),
        {"role": "exit", "content": "diff"},
    ]
    run = load({"trajectory_format": "mini-swe-agent-1.1", "messages": messages})
    assert run.messages[1:] == [
        assistant(None, tool_calls=[CALL]),
        {"role": "tool", "tool_call_id": "a", "content": NO_RESULT},
    ]
    assert run.calls[0].usage == Usage(5)


DUMPS = {
    "anthropic": [user("go"), assistant([use("a")]), user([result("a")]), assistant("done")],
    "chat": [
        user("go"),
        assistant(None, tool_calls=[CALL]),
        {"role": "tool", "tool_call_id": "a", "content": "ok"},
        assistant("done", novel=1),
    ],
    "responses": [
        user("go"),
        {"type": "function_call", "call_id": "a", "name": "bash", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "ok"},
        assistant("done"),
    ],
}


@pytest.mark.parametrize("wire", DUMPS)
def test_a_valid_dump_passes_unchanged(load, wire):
    messages = DUMPS[wire]
    request = {"input" if wire == "responses" else "messages": messages}
    for run in (load(messages), load(*messages), load(request)):
        assert (run.wire, run.messages) == (wire, messages)
        assert [call.at for call in run.calls] == [1, 3]


def test_geminis_contents_are_a_dump(load):
    call = {"functionCall": {"name": "ls", "args": {}}}
    answer = {"functionResponse": {"name": "ls", "response": {"output": "a.py"}}}
    turns = [("user", {"text": "go"}), ("model", call), ("user", answer)]
    messages = [{"role": role, "parts": [part]} for role, part in turns]
    run = load({"contents": messages})
    assert (run.wire, run.messages, len(run.calls)) == ("gemini", messages, 1)


def test_a_stored_completion_ends_with_its_choice(load):
    *sent, answer = DUMPS["chat"]
    run = load({"messages": sent, "choices": [{"message": answer}], "usage": {"prompt_tokens": 7}})
    assert run.messages == DUMPS["chat"]
    assert [call.usage for call in run.calls] == [None, Usage(7)]


def test_an_item_list_reads_in_either_order(load):
    items = DUMPS["responses"]
    assert load({"data": items}).messages == load({"data": items[::-1]}).messages == items


def test_instructions_lead_a_responses_request(load):
    run = load({"model": "m", "instructions": "Be brief.", "input": "go"})
    assert run.messages == [{"role": "system", "content": "Be brief."}, user("go")]
