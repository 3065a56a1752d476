"""Where Claude Code keeps a thread.

A resumed session goes on in its file, and a fork starts as a copy. But it copies only what follows
the last compaction, and a forked sub-agent's file copies nothing. Each names the row before it.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from carryon.errors import LogError
from carryon.logs import homes
from carryon.logs.claude_code import FORKED_AGENT
from carryon.logs.packing import unpack
from carryon.logs.rows import Log


def logs() -> Iterator[Path]:
    return homes.named(homes.folder("CLAUDE_CONFIG_DIR", ".claude") / "projects", "**/*.jsonl")


def is_main_in(path: Path, folder: Path) -> bool:
    if "subagents" in path.parts[-2:]:
        return False
    for row in homes.first_rows(path):
        if row.flag("isSidechain"):
            return False
        if cwd := row.text("cwd"):
            return Path(cwd).resolve() == folder
    return False


def superseded(paths: Iterable[Path]) -> set[Path]:
    return {path for path in paths if path.match("subagents/*.meta.json")}


def earlier(log: Log) -> Log | None:
    here = log.path.resolve()
    for row in log.rows:
        if row.data.get("type") == FORKED_AGENT:  # in SESSION/subagents/, beside SESSION.jsonl
            return _up_to(row.need("parentLastUuid", str), "", here, here.parent.parent.parent)
        if row.data.get("subtype") == "compact_boundary":
            return _up_to(row.need("logicalParentUuid", str), row.text("uuid"), here, here.parent)
        if row.data.get("type") in ("user", "assistant"):
            break
    return None


def _up_to(last: str, boundary: str, asker: Path, folder: Path) -> Log:
    """Another log in the folder, as far as the row `last`. Other forks repeat it after `boundary`."""
    for path in homes.named(folder, "*.jsonl"):
        with suppress(LogError):  # some other log's damage is no reason to stop
            if path == asker or last.encode() not in unpack(path).data:
                continue
            log = homes.beside(path)
            ids = [row.data.get("uuid") for row in log.rows]
            if last in ids and boundary not in ids[: ids.index(last)]:
                return log._replace(rows=log.rows[: ids.index(last) + 1])
    raise LogError("the log that it was forked from is not beside it")
