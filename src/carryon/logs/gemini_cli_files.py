"""Where Gemini CLI keeps its logs: in `chats`, within a folder for each project.

When a log was one JSON document, each compaction started a new file with the same session id.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from carryon.errors import LogError
from carryon.logs import homes
from carryon.logs.packing import plain_name, unpack
from carryon.logs.rows import Log, load

_HEADER_BYTES = 1 << 12
_NAME = re.compile(r"session-.*-(?P<session>\w{8})\.jsonl?")
_CLEARING_SECONDS = 10  # from typing `/clear` until the next file is started


def logs() -> Iterator[Path]:
    projects = homes.folder("GEMINI_CLI_HOME", "") / ".gemini" / "tmp"
    for suffix in ("json", "jsonl"):
        yield from homes.named(projects, f"*/chats/**/*.{suffix}")


def is_main_in(path: Path, folder: Path) -> bool:
    """A log names its folder only by a hash. A sub-agent's is one level further down."""
    wanted = _hash(folder).encode()
    return path.parent.name == "chats" and wanted in unpack(path, _HEADER_BYTES).data


def superseded(paths: Iterable[Path]) -> set[Path]:
    """An old document is also copied into a journal when its session is resumed."""
    sessions = [path for path in paths if path.match("chats/session-*")]
    copied = {path.with_suffix(".json") for path in sessions if path.suffix == ".jsonl"}
    return copied | {before for path in sessions if (before := _before(path))}


def earlier(log: Log) -> Log | None:
    before = _before(log.path)
    return homes.beside(before) if before else None


def _before(path: Path) -> Path | None:
    named = _NAME.fullmatch(plain_name(path))
    documents = homes.named(path.parent, f"session-*-{named['session']}.json") if named else ()
    older = [each for each in documents if _stem(each) < _stem(path)]
    return older[-1] if older and not _follows_clear(path) else None


def _stem(path: Path) -> str:
    return Path(plain_name(path)).stem


def _follows_clear(path: Path) -> bool:
    """`/clear` started such a file too. Only the list of all that was typed tells them apart."""
    with suppress(LogError, IndexError):
        typed = load(path.resolve().parents[1] / "logs.json").rows
        clears = [row.time("timestamp") or 0 for row in typed if row.text("message") == "/clear"]
        start = load(path).rows[0].time("startTime") if clears else None
        return bool(start and any(abs(start - time) < _CLEARING_SECONDS for time in clears))
    return False


def _hash(folder: Path) -> str:
    return sha256(bytes(folder)).hexdigest()


def folder_of(log: Log) -> str:
    """Where the agent worked, if that is the current folder or the client has noted it."""
    if log.rows[0].data.get("projectHash") == _hash(Path.cwd()):
        return str(Path.cwd())
    for chats in log.path.resolve().parents[:2]:
        if chats.name == "chats":
            with suppress(OSError, UnicodeError):
                return (chats.parent / ".project_root").read_text(encoding="utf-8").strip()
    return ""
