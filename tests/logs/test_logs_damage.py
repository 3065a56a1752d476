"""Logs with torn rows, logs that start in the middle, and files that only look like a known log."""

import gzip
import json
import subprocess
import sys

import pytest
import rules
from hypothesis import given, settings
from hypothesis import strategies as st

from carryon import Context
from carryon.errors import LogError
from carryon.logs import read

WORDS = ["Count the parts.", "Ten, in a café.", "Keep the Oslo prices.", "I will."]
ROLES = ["user", "assistant"] * 2


def said(role, words):
    return {"role": role, "content": [{"type": "text", "text": words}]}


def item(role, words):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": words}]}


ROW_OF = {
    "claude-code": lambda role, words: {"type": role, "message": said(role, words)},
    "codex": lambda role, words: {"type": "response_item", "payload": item(role, words)},
    "pi": lambda role, words: {"type": "message", "message": said(role, words)},
    "dump": said,
}


def lines_of(rows):
    return [json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows]


def talk(format="claude-code"):
    return lines_of(map(ROW_OF[format], ROLES, WORDS, strict=True))


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "log"

    def load(*lines):
        path.write_bytes(b"".join(lines))
        return read(path)

    return load


@pytest.mark.parametrize("format", ROW_OF)
@settings(max_examples=60, derandomize=True, deadline=None)
@given(data=st.data())
def test_a_row_torn_anywhere_costs_only_itself(load, format, data):
    lines = talk(format)
    at = data.draw(st.integers(0, len(lines) - 1))
    half = lines[at][: data.draw(st.integers(1, len(lines[at]) - 2))]
    ending = data.draw(st.sampled_from([b"", b"\n", b"\0" * 40, b"\0" * 40 + b"\n"]))
    run = load(*lines[:at], half + ending, *lines[at + 1 :])
    assert run.messages == load(*lines[:at], *lines[at + 1 :]).messages
    assert [gap.partition(":")[0] for gap in run.gaps] == [f"line {at + 1}"]


@pytest.mark.parametrize("at", [0, 2, 4])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (b"\0" * 300, "damaged or cut-off JSON"),
        (b"\0" * 300 + b"\n", "damaged or cut-off JSON"),
        (b'text": "the end of a row"}]}}\n', "damaged or cut-off JSON"),
        (b"7\n", "not a JSON object"),
        (b'{"type": "user", "message": {"content": "\xff"}}\n', "not UTF-8"),
        (b'{"a": ' * 300 + b"1" + b"}" * 300 + b"\n", "nested deeper"),
        (b'{"type": "user", "message": []}\n', "`message` should be an object"),
    ],
    ids=["zeros", "zero line", "no start", "number", "bytes", "deep", "shape"],
)
def test_damage_between_rows_is_named_and_costs_none(load, caplog, at, damage, cause):
    lines = talk()
    run = load(*lines[:at], damage, *lines[at:])
    assert f"log: line {at + 1}: {cause}" in caplog.text
    assert (run.messages, len(run.gaps)) == (load(*lines).messages, 1)


@pytest.mark.parametrize("into_a_row", [0, 9])
def test_compressed_data_that_is_cut_off_is_read_that_far(load, into_a_row):
    lines = talk()
    whole = b"".join(lines[:2])
    packed = gzip.compress(whole + lines[2], compresslevel=0)
    run = load(packed[: packed.index(lines[2]) + into_a_row])
    assert run.messages == load(whole).messages
    assert "compressed data is cut off" in run.gaps[0]


@pytest.mark.parametrize("command", ["replay", "audit"])
def test_a_command_names_the_damage_in_each_of_several_logs(tmp_path, command):
    for name in "ab":
        (tmp_path / f"{name}.jsonl").write_bytes(b"".join([b"\0\n", *talk()]))
    done = subprocess.run(
        [sys.executable, "-m", "carryon", command, tmp_path, "--json"], capture_output=True
    )
    assert [run["calls"] for run in json.loads(done.stdout)["runs"]] == [2, 2]
    for name in "ab":
        assert f"carryon: {tmp_path / name}.jsonl: line 1: damaged" in done.stderr.decode()


RESULTS = {
    "anthropic": {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "a", "content": "41 jars"}],
    },
    "chat": {"role": "tool", "tool_call_id": "a", "content": "41 jars"},
    "responses": {"type": "custom_tool_call_output", "call_id": "a", "output": "41 jars"},
}


@pytest.mark.parametrize("wire", RESULTS)
def test_a_result_outlives_the_loss_of_its_call(load, wire):
    talked = [{"role": role, "content": words} for role, words in zip(ROLES, WORDS, strict=True)]
    run = load(*lines_of([talked[0], RESULTS[wire], talked[1], talked[2]]))
    assert run.messages[2] == RESULTS[wire]
    assert "call_not_recorded" in str(run.messages[1])
    rules.check(wire, {"input" if wire == "responses" else "messages": run.messages})


SUMMARY = "The ledger is off limits."
STARTS = {
    "claude-code": {"type": "user", "isCompactSummary": True, "message": said("user", SUMMARY)},
    "codex": {"type": "compacted", "payload": {"message": SUMMARY}},
    "pi": {"type": "compaction", "summary": SUMMARY},
}


@pytest.mark.parametrize("format", STARTS)
def test_a_log_that_starts_with_a_summary_keeps_it(load, format):
    run = load(*lines_of([STARTS[format]]), *talk(format))
    with Context(store=":memory:") as context:
        lines = context.handoff(run.messages).splitlines()
    (line,) = (line for line in lines if SUMMARY in line)
    assert "user>" not in line
    assert not run.compactions


FOREIGN = {
    "message within a role": [{"role": role, "message": {"content": "hi"}} for role in ROLES],
    "typed parts": [{"role": role, "parts": [{"type": "text", "text": "hi"}]} for role in ROLES],
    "untyped blocks": [{"role": role, "content": [{"text": "hi"}]} for role in ROLES],
    "other calls": [said("user", "go"), {"role": "assistant", "content": [{"type": "toolRequest"}]}],
    "parts in rows": [{"type": role, "message": {"parts": [{"text": "hi"}]}} for role in ROLES],
    "prompt history": [{"type": "user", "sessionId": "1", "message": "hi"}],
    "like pi": [
        ROW_OF["pi"]("user", "go"),
        {"type": "message", "message": {"role": "assistant", "content": [{"type": "tool_use"}]}},
    ],
    "a session of something else": [{"type": "session", "id": 1}],
}  # fmt: skip


@pytest.mark.parametrize("name", FOREIGN)
def test_a_lookalike_is_refused_as_unknown(load, name):
    with pytest.raises(LogError, match="unknown format"):
        load(*lines_of(FOREIGN[name]))
