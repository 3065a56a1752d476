"""Where Codex keeps a thread. After a rewind or a fork, that is several files.

Such a file has only the new rows. Its first row names the file before it, and how much of it counts.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from carryon.errors import LogError
from carryon.logs import homes
from carryon.logs.packing import plain_name
from carryon.logs.rows import Log

_FOLDERS = ("sessions", "archived_sessions")
_ID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# A file has an id of its own. For a thread's first file, that is the thread's.
_NAME = re.compile(rf"rollout-.*-(?P<thread>{_ID})(?:_(?P<own>{_ID}))?\.jsonl")


def logs() -> Iterator[Path]:
    return _under(homes.folder("CODEX_HOME", ".codex"))


def is_main_in(path: Path, folder: Path) -> bool:
    for row in homes.first_rows(path):
        payload = row.child("payload")
        if payload.holds("source", dict) and "subagent" in payload.data["source"]:
            return False
        if cwd := payload.text("cwd"):
            return Path(cwd).resolve() == folder
    return False


def superseded(paths: Iterable[Path]) -> set[Path]:
    """The files of a thread but its last. An id starts with its time, so it sorts by age."""
    threads: dict[str, list[tuple[str, Path]]] = {}
    for path in paths:
        if named := _NAME.fullmatch(plain_name(path)):
            threads.setdefault(named["thread"], []).append((named["own"] or "", path))
    return {path for files in threads.values() for own, path in files if own < max(files)[0]}


def earlier(log: Log) -> Log | None:
    first = log.rows[0]
    base = first.child("payload").child("history_base")
    if not base.data:
        if first.text("type") != "session_meta" and first.count("ordinal") > 1:
            raise LogError("the row that names the file before it is missing")
        return None
    wanted, end = base.need("thread_id", str), base.need("end_ordinal_exclusive", int)
    for path in _around(log.path):
        named = _NAME.fullmatch(plain_name(path))
        if named and (named["own"] or named["thread"]) == wanted:
            before = homes.beside(path)
            rows = [row for row in before.rows if row.count("ordinal") < end]
            return before._replace(rows=rows) if rows else None
    raise LogError(f"the file before it, whose name ends in {wanted[:40]}.jsonl, was not found")


def _under(home: Path) -> Iterator[Path]:
    for name in _FOLDERS:
        yield from homes.named(home / name, "**/*.jsonl")


def _around(path: Path) -> Iterator[Path]:
    path = path.resolve()
    yield from homes.named(path.parent, "*.jsonl")
    for folder in path.parents:
        if folder.name in _FOLDERS:
            yield from _under(folder.parent)
