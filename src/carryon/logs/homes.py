"""Looking for files in the folders where clients keep their logs."""

import os
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from carryon.errors import LogError
from carryon.logs import rows
from carryon.logs.node import Node
from carryon.logs.packing import plain_name

# Most logs name their working folder at once. In some, pasted images or snapshots come first.
_OPENING_BYTES = (1 << 15, 1 << 25)


def folder(variable: str, default: str | Path) -> Path:
    """The folder that a variable names. A relative default is within the user's home."""
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()


def named(under: Path, pattern: str) -> Iterator[Path]:
    """The files that match, or did before they were compressed."""
    name = pattern.rpartition("/")[2]
    for path in sorted(under.glob(f"{pattern}*")):
        if fnmatch(plain_name(path).lower(), name) and path.is_file():
            yield path


def first_rows(path: Path) -> Iterator[Node]:
    """For a caller that stops at what it looks for. If it goes on, rows come again."""
    for most in _OPENING_BYTES:
        yield from rows.opening(path, most)


def beside(path: Path) -> rows.Log:
    """A file that belongs to the log which the user named. Its errors and gaps have its own name."""
    try:
        return rows.load(path, f"{path.name}, ")
    except LogError as error:
        raise LogError(f"{path.name}: {error}") from error.__cause__
