"""Where Cline keeps a session: its messages, and beside them its settings and its last compaction.

Older versions, and the extension for VS Code and its forks, have a folder for each task instead.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs

from carryon.errors import LogError
from carryon.logs import homes
from carryon.logs.node import Node
from carryon.logs.packing import plain_name, unpack
from carryon.logs.rows import Log

MESSAGES, _SETTINGS, _COMPACTION = ".messages.json", ".json", ".compaction.json"
_TASK = "api_conversation_history.json"
_IN_AN_EDITOR = "*/User/globalStorage/saoudrizwan.claude-dev/tasks"
_FOLDER = re.compile(r"# Current Working Directory \((.{1,1000}?)\) Files")


def logs() -> Iterator[Path]:
    data = homes.folder("CLINE_DATA_DIR", homes.folder("CLINE_DIR", ".cline") / "data")
    sessions = homes.folder("CLINE_SESSION_DATA_DIR", data / "sessions")
    yield from homes.named(sessions, f"*/*{MESSAGES}")
    yield from homes.named(data / "tasks", f"*/{_TASK}")
    yield from homes.named(
        platformdirs.user_config_path(roaming=True), f"{_IN_AN_EDITOR}/*/{_TASK}"
    )


def is_main_in(path: Path, folder: Path) -> bool:
    if plain_name(path) == _TASK:
        cwd = folder_in(unpack(path).data.decode(errors="replace"))
    else:
        cwd = folder_of(path)  # a sub-agent has no settings of its own
    return bool(cwd) and Path(cwd).resolve() == folder


def superseded(paths: Iterable[Path]) -> set[Path]:
    found = set(paths)
    sessions = [path for path in found if plain_name(path).endswith(MESSAGES)]
    beside = {_beside(path, ending) for path in sessions for ending in (_SETTINGS, _COMPACTION)}
    tasks = {path for path in found if path.match(f"tasks/*/{_TASK}")}
    return beside | {path for path in found - tasks if path.with_name(_TASK) in tasks}


def folder_in(task: str) -> str:
    named = _FOLDER.search(task)
    return named[1] if named else ""


def folder_of(path: Path) -> str:
    with suppress(LogError):
        return _document(_beside(path, _SETTINGS)).text("cwd")
    return ""


def compaction_of(log: Log) -> Node | None:
    """If it can't be read, that is added to the log's gaps."""
    if not plain_name(log.path).endswith(MESSAGES):
        return None
    path = _beside(log.path, _COMPACTION)
    try:
        return _document(path) if path.is_file() else None
    except LogError as error:
        log.gaps.append(f"{error}; left out")
        return None


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(plain_name(path).removesuffix(MESSAGES) + ending)


def _document(path: Path) -> Node:
    return next(iter(homes.beside(path).rows), Node({}, ""))
