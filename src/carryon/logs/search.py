"""Find log files."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from carryon.errors import LogError
from carryon.logs.node import Node

_SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz")
# Summaries and file snapshots can come before the first row that names the working folder.
_OPENING_ROWS = 200


def find(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the JSON and JSONL files under each folder, sorted by path."""
    found: list[Path] = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (`is_dir` raises where `read` gives the cause)
            named = (file for file in path.rglob("*") if file.name.lower().endswith(_SUFFIXES))
            found += sorted(file for file in named if file.is_file())
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def newest(folder: Path) -> Path:
    """The last written Claude Code or Codex log of a main thread that worked in `folder`."""
    claude, codex = _folders()
    written = {}
    for path in (*claude.glob("*/*.jsonl"), *codex.rglob("*.jsonl")):
        with suppress(OSError):  # clients delete old logs as they run
            written[path] = path.stat().st_mtime_ns
    wanted = folder.resolve()
    for path in sorted(written, key=lambda path: (written[path], path), reverse=True):
        # An unreadable log of another project must not hide this one's.
        with suppress(OSError, ValueError, RecursionError, LogError):
            if _main_thread_folder(path) == wanted:
                return path
    raise LogError(
        f"no Claude Code or Codex log for {wanted} under {claude} or {codex}; name a log file"
    )


def everything() -> list[Path]:
    """Every Claude Code and Codex log of this user, sub-agents' and archived ones too."""
    claude, codex = _folders()
    folders = (claude, codex, codex.with_name("archived_sessions"))
    found = sorted(path for folder in folders for path in folder.rglob("*.jsonl"))
    if not found:
        raise LogError(f"no Claude Code or Codex log under {claude} or {codex}; name a log file")
    return found


def _folders() -> tuple[Path, Path]:
    claude = _home("CLAUDE_CONFIG_DIR", ".claude") / "projects"
    return claude, _home("CODEX_HOME", ".codex") / "sessions"


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def _main_thread_folder(path: Path) -> Path | None:
    with path.open("rb") as file:
        for line in islice(filter(bytes.strip, file), _OPENING_ROWS):
            row = Node(json.loads(line), "")
            if row.text("type") == "session_meta":
                row = row.child("payload")
            is_subagent = row.holds("source", dict) and "subagent" in row.data["source"]
            if is_subagent or row.flag("isSidechain"):
                return None
            if cwd := row.text("cwd"):
                return Path(cwd).resolve()
    return None
