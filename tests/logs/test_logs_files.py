"""Log files as they are found on disk: saved oddly, damaged, unfinished, or among others."""

import bz2
import gzip
import json
import lzma
import os
import subprocess
import sys
import tracemalloc
from compression import zstd
from pathlib import Path
from unittest.mock import Mock

import pytest

from carryon.errors import LogError
from carryon.logs import find, newest, packing, read, rows

EXAMPLES = Path(__file__).parents[2] / "examples"
ROWS = [
    {"type": "user", "message": {"role": "user", "content": "thé\u2028vert"}},
    {"type": "assistant", "message": {"id": "1", "role": "assistant", "content": "done"}},
]
CLEAN = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS).encode()


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "log.txt").write_bytes(data)
        return read(tmp_path / "log.txt")

    return load


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n\r\n"),
        CLEAN.rstrip(),
        "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
        json.dumps(ROWS).encode(),
        gzip.compress(CLEAN[:30]) + gzip.compress(CLEAN[30:]),
        CLEAN + b'{"type": "novel", "message": 3}\n',
        zstd.compress(CLEAN[:30]) + zstd.compress(CLEAN[30:]),
        lzma.compress(CLEAN),
        bz2.compress(CLEAN),
        CLEAN.decode().encode("utf-16"),
    ],
    ids=["bom", "crlf", "no end", "indent", "list", "gzip", "novel", "zst", "xz", "bz2", "16"],
)
def test_reads_like_the_clean_file(load, data):
    assert load(data) == load(CLEAN)


def test_only_a_lone_surrogate_is_replaced(load):
    run = load(CLEAN.replace(b"done", rb"\ud83d \ud83d\ude00 \\ud83d \uDE00"))
    assert run.messages[1]["content"][0]["text"] == "\ufffd 😀 \\ud83d \ufffd"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "the file is empty"),
        (b'{"name": "app"}', "unknown format"),
        (b'{"messages": [\n{"role": "us', "line 2: damaged or cut-off JSON"),
        (b'[\n{"role": "user", "content": "a"},\n{"role": "user", "content": "b"}', "damaged"),
        (b'{"messages": [{"role": "user", "content": "a"}', "line 1: damaged"),
        (b"# Notes\n", "unknown format: it does not start as JSON"),
        (b"SQLite format 3\0\x10\xff", "unknown format: it does not start as JSON"),
        (CLEAN + b'{"type": "user"}\n' * 3, "line 3: `message.content` is missing"),
        (b'{"schema_version": "ATIF", "steps": [{"source": "User"}]}', "source` is 'User'"),
        (b'[\n{"role": "user", "content": "th\xe9"}]', "line 2: not UTF-8"),
        (zstd.compress(CLEAN)[:4] + CLEAN, "damaged zstd"),
        (b"\x1f\x8b" + CLEAN, "damaged gzip"),
        (b"[" * 201 + b"]" * 201, "nested deeper than 200"),
        (b"[" * 100_000, "nested deeper than 200"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_the_file_and_the_cause(load, data, cause):
    with pytest.raises(LogError, match=f"log.txt: .*{cause}"):
        load(data)


@pytest.mark.parametrize("name", ["absent", "absent" * 100], ids=["short", "too long"])
def test_a_missing_file(tmp_path, name):
    with pytest.raises(LogError, match="absent"):
        read(*find([tmp_path / name]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd.compress])
def test_the_size_limit_counts_unpacked_bytes(load, monkeypatch, pack):
    monkeypatch.setattr(packing, "MAX_BYTES", 1000)
    with pytest.raises(LogError, match="limit of 1,000 bytes"):
        load(pack(CLEAN * 100))


def test_a_gzip_file_past_the_limit_is_never_held_in_memory(load, monkeypatch):
    monkeypatch.setattr(packing, "MAX_BYTES", 30 << 20)
    packed = gzip.compress(bytes(1 << 20)) * 31
    tracemalloc.start()
    try:
        with pytest.raises(LogError, match="larger than the limit"):
            load(packed)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


def test_a_python_without_zstd_says_so(load, monkeypatch):
    monkeypatch.setitem(sys.modules, "compression.zstd", None)
    with pytest.raises(LogError, match="built without zstd"):
        load(zstd.compress(CLEAN))


def test_a_log_that_memory_cannot_hold(load, monkeypatch):
    monkeypatch.setattr(rows, "without_half_pairs", Mock(side_effect=MemoryError))
    with pytest.raises(LogError, match=r"log\.txt: there is not enough memory"):
        load(CLEAN)


def write(path, row, time=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('{"type": "summary"}\n' + json.dumps(row) + "\n")
    os.utime(path, (time, time))
    return path


def test_find(tmp_path):
    *logs, other = [write(tmp_path / n, {}) for n in ("a.json", "b.json/c.jsonl.gz", "d.txt")]
    assert find([other, tmp_path, logs[0]]) == [other, *logs]


def test_newest(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    claude, codex = tmp_path / "claude/projects/app", tmp_path / "codex/sessions/2026/03/02"
    folder = tmp_path / "app"
    here = {"cwd": str(folder)}
    write(claude / "side.jsonl", {**here, "isSidechain": True}, 9)
    write(claude / "elsewhere.jsonl", {"cwd": str(tmp_path)}, 9)
    write(claude / "damaged.jsonl", [], 9)
    subagent = {**here, "source": {"subagent": "review"}}
    write(codex / "side.jsonl", {"type": "session_meta", "payload": subagent}, 9)
    with pytest.raises(LogError, match="found no log of Claude Code"):
        newest(folder)
    assert write(claude / "main.jsonl", here, 1) == newest(folder)
    assert write(codex / "a.jsonl", {"type": "session_meta", "payload": here}, 2) == newest(folder)


def test_the_example_log_is_what_its_script_writes(tmp_path):
    made = tmp_path / "made.gz"
    subprocess.run([sys.executable, EXAMPLES / "make_landing_page.py", made], check=True)
    run = read(EXAMPLES / "landing-page.jsonl.gz")
    assert run == read(made)
    assert len(run.calls) >= 150
    assert not any(call.usage for call in run.calls)
