"""Find log files."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from carryon.errors import LogError
from carryon.logs import (
    claude_code_files,
    cline_files,
    codex_files,
    copilot_cli_files,
    gemini_cli_files,
)
from carryon.logs.packing import plain_name

_SUFFIXES = (".json", ".jsonl")


class Client(Protocol):
    """Where one client keeps its logs."""

    def logs(self) -> Iterable[Path]:
        """All of this user's."""

    def is_main_in(self, path: Path, folder: Path) -> bool:
        """Whether a log is of a main thread that worked in this folder."""

    def superseded(self, paths: Iterable[Path]) -> set[Path]:
        """Those that are only read as part of another log, or that hold no conversation."""


CLIENTS: dict[str, Client] = {
    "Claude Code": claude_code_files,
    "Codex": codex_files,
    "Gemini CLI": gemini_cli_files,
    "Cline": cline_files,
    "Copilot CLI": copilot_cli_files,
}
_NONE_FOUND = f"found no log of {', '.join(CLIENTS)}"


def find(paths: Iterable[Path]) -> list[Path]:
    """Files as given, and the logs under each folder, sorted by path."""
    found: list[Path] = []
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112 (`is_dir` raises where `read` gives the cause)
            named = (file for file in path.rglob("*") if _is_json(file))
            found += _one_for_each_thread(file for file in named if file.is_file())
        else:
            found.append(path)
    return list(dict.fromkeys(found))


def newest(folder: Path) -> Path:
    """The last written log of a main thread that worked in `folder`."""
    written = []
    for name, client in CLIENTS.items():
        for path in _one_for_each_thread(client.logs()):
            with suppress(OSError):  # clients delete old logs as they run
                written.append((path.stat().st_mtime_ns, path, name))
    wanted = folder.resolve()
    for _, path, name in sorted(written, reverse=True):
        # An unreadable log of another project must not hide this one's.
        with suppress(OSError, ValueError, LogError):
            if CLIENTS[name].is_main_in(path, wanted):
                return path
    raise LogError(f"{_NONE_FOUND} for {wanted}; name a log file")


def everything() -> list[Path]:
    """Every log of this user, sub-agents' and archived ones too."""
    found = _one_for_each_thread(path for client in CLIENTS.values() for path in client.logs())
    if not found:
        raise LogError(f"{_NONE_FOUND}; name a log file")
    return found


def _is_json(path: Path) -> bool:
    return plain_name(path).lower().endswith(_SUFFIXES)


def _one_for_each_thread(paths: Iterable[Path]) -> list[Path]:
    found = set(paths)
    return sorted(found.difference(*(client.superseded(found) for client in CLIENTS.values())))
