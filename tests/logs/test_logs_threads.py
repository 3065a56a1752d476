"""Threads that span files."""

import json
import os
from compression import zstd

import pytest

from carryon.logs import everything, find, newest, read
from carryon.wire import read as meaning


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))


def save(path, rows):
    data = "".join(json.dumps(row) + "\n" for row in rows).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(zstd.compress(data) if path.suffix == ".zst" else data)
    return path


def words(run):
    return " ".join(part.text for message in run.messages for part in meaning(message).parts)


def id_(number):
    return f"01a00000-0000-7000-8000-{number:012}"


def rollout(home, name, talk, base=None, start=0, **meta):
    if base:
        meta["history_base"] = {"thread_id": id_(base), "end_ordinal_exclusive": start}
    rows = [{"type": "session_meta", "payload": {"cwd": str(home), **meta}}]
    for word in talk.split():
        role = "user" if word.isupper() else "assistant"
        rows.append({"type": "response_item", "payload": {"type": "message", "role": role}})
        rows[-1]["payload"]["content"] = word
    folder, _, ids = name.rpartition("/")
    path = home / "codex" / folder / f"rollout-2026-09-01T10-00-00-{ids}"
    return save(path, [row | {"ordinal": n} for n, row in enumerate(rows, start)])


@pytest.fixture
def codex(tmp_path):
    """A thread that was rewound twice, and a fork of it."""
    return [
        rollout(tmp_path, f"archived_sessions/{id_(1)}.jsonl.zst", "A a UNDONE undone"),
        rollout(tmp_path, f"sessions/01/{id_(1)}_{id_(2)}.jsonl", "B b UNDONE undone", 1, 3),
        rollout(tmp_path, f"sessions/02/{id_(1)}_{id_(3)}.jsonl.zst", "C c", 2, 6),
        rollout(tmp_path, f"sessions/02/{id_(4)}.jsonl", "D d", 3, 9),
    ]


def test_a_codex_thread_is_read_through_its_rewinds_and_forks(codex):
    run = read(codex[-1])
    assert (words(run), len(run.calls), run.gaps) == ("A a B b C c D d", 4, [])


def test_a_codex_thread_is_found_once(tmp_path, codex):
    assert everything() == find([tmp_path]) == codex[2:]
    for age, path in enumerate(codex):
        os.utime(path, (100 - age, 100 - age))
    assert newest(tmp_path) == codex[2]


def test_a_missing_file_of_a_thread_is_named(codex):
    codex[1].unlink()
    run = read(codex[-1])
    assert words(run) == "C c D d"
    assert "starts in the middle" in run.gaps[0]
    assert id_(2) in run.gaps[0]


def test_damage_in_an_earlier_file_has_that_files_name(codex):
    codex[1].write_bytes(codex[1].read_bytes().replace(b'"b"', b"b"))
    assert read(codex[-1]).gaps[0].startswith(f"{codex[1].name}, line 3: damaged")


def test_files_that_go_on_from_each_other_are_read_once(tmp_path):
    rollout(tmp_path, f"sessions/{id_(1)}.jsonl", "A a", 2, 9)
    second = rollout(tmp_path, f"sessions/{id_(2)}.jsonl", "B b", 1, 12)
    assert words(read(second)) == "A a B b"


def test_a_codex_sub_agent_makes_none_of_its_parents_calls(tmp_path):
    path = rollout(
        tmp_path, f"sessions/{id_(1)}.jsonl", "A a B b", subagent_history_start_ordinal=3
    )
    run = read(path)
    assert (words(run), [call.at for call in run.calls]) == ("A a B b", [3])


def claude(talk, **more):
    roles = {word: "user" if word.isupper() else "assistant" for word in talk.split()}
    return [
        {"type": role, "uuid": word, "message": {"id": word, "role": role, "content": word}, **more}
        for word, role in roles.items()
    ]


COMPACTION = [
    {"type": "system", "subtype": "compact_boundary", "uuid": "cut", "logicalParentUuid": "b"},
    *claude("SUMMARY", isCompactSummary=True),
]


def test_a_claude_code_fork_has_what_came_before_its_compaction(tmp_path):
    save(tmp_path / "3.jsonl", [*claude("A a B b"), *COMPACTION, *claude("C c OTHER other")])
    save(tmp_path / "1.jsonl", [*COMPACTION, *claude("b C c SIBLING sibling")])
    run = read(save(tmp_path / "2.jsonl", [*COMPACTION, *claude("b C c D d")]))
    assert (words(run), run.gaps) == ("A a B b C c D d", [])
    assert [compaction.summary for compaction in run.compactions] == ["SUMMARY"]


def test_a_claude_code_fork_on_its_own_keeps_the_summary(tmp_path):
    run = read(save(tmp_path / "fork.jsonl", [*COMPACTION, *claude("C c")]))
    assert "SUMMARY" in words(run)
    assert "starts in the middle" in run.gaps[0]


def test_a_forked_sub_agent_has_its_parents_history_and_its_own_calls(tmp_path):
    save(tmp_path / "main.jsonl", claude("A a B b LATER later"))
    reference = {"type": "fork-context-ref", "parentLastUuid": "B"}
    path = tmp_path / "main/subagents/agent-1.jsonl"
    run = read(save(path, [reference, *claude("forked", isSidechain=True)]))
    assert (words(run), [call.at for call in run.calls]) == ("A a B forked", [3])
