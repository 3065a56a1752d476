"""Where Cline keeps a session: its messages, and beside them its settings and its last compaction."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from carryon.errors import LogError
from carryon.logs import homes
from carryon.logs.node import Node
from carryon.logs.packing import plain_name
from carryon.logs.rows import Log

MESSAGES, _SETTINGS, _COMPACTION = ".messages.json", ".json", ".compaction.json"


def logs() -> Iterator[Path]:
    data = homes.folder("CLINE_DATA_DIR", homes.folder("CLINE_DIR", ".cline") / "data")
    return homes.named(homes.folder("CLINE_SESSION_DATA_DIR", data / "sessions"), f"*/*{MESSAGES}")


def is_main_in(path: Path, folder: Path) -> bool:
    cwd = folder_of(path)  # a sub-agent has no settings of its own
    return bool(cwd) and Path(cwd).resolve() == folder


def superseded(paths: Iterable[Path]) -> set[Path]:
    sessions = [path for path in paths if plain_name(path).endswith(MESSAGES)]
    return {_beside(path, ending) for path in sessions for ending in (_SETTINGS, _COMPACTION)}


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
