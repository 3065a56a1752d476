"""Where GitHub Copilot CLI keeps its logs: in a folder for each session, or earlier in a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from carryon.logs import homes

_EVENTS = "events.jsonl"


def logs() -> Iterator[Path]:
    sessions = homes.folder("COPILOT_HOME", ".copilot") / "session-state"
    yield from homes.named(sessions, f"*/{_EVENTS}")
    yield from homes.named(sessions, "*.jsonl")


def is_main_in(path: Path, folder: Path) -> bool:
    for row in homes.first_rows(path):
        if cwd := row.child("data").child("context").text("cwd"):
            return Path(cwd).resolve() == folder
    return False


def superseded(paths: Iterable[Path]) -> set[Path]:
    """A session's folder also holds the client's notes, and copies of the user's files."""
    found = set(paths)
    sessions = {path.parent for path in found if path.match(f"session-state/*/{_EVENTS}")}
    within = {path for path in found if not sessions.isdisjoint(path.parents)}
    return within - {session / _EVENTS for session in sessions}
