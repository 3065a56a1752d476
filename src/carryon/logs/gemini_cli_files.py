"""Where Gemini CLI keeps its logs: in `chats`, within a folder for each project."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from carryon.logs import homes
from carryon.logs.packing import unpack

_HEADER_BYTES = 1 << 12


def logs() -> Iterator[Path]:
    projects = homes.folder("GEMINI_CLI_HOME", "") / ".gemini" / "tmp"
    for suffix in ("json", "jsonl"):
        yield from homes.named(projects, f"*/chats/**/*.{suffix}")


def is_main_in(path: Path, folder: Path) -> bool:
    """A log names its folder only by a hash. A sub-agent's is one level further down."""
    wanted = sha256(bytes(folder)).hexdigest().encode()
    return path.parent.name == "chats" and wanted in unpack(path, _HEADER_BYTES).data


def superseded(paths: Iterable[Path]) -> set[Path]:
    """An old document is copied into a journal when its session is resumed."""
    return {path.with_suffix(".json") for path in paths if path.match("chats/session-*.jsonl")}


def folder_of(path: Path) -> str:
    """Where the agent worked, if the log is still where the client put it."""
    for chats in path.resolve().parents[:2]:
        if chats.name == "chats":
            with suppress(OSError, UnicodeError):
                return (chats.parent / ".project_root").read_text(encoding="utf-8").strip()
    return ""
