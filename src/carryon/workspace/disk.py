"""A workspace on this machine. Nothing outside it is read, and nothing is run."""

import hashlib
import os
import re
import stat
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from carryon.core.entries import MISSING, Version
from carryon.core.paths import composed

LARGEST_HASHED = 128_000_000  # bytes
LARGEST_QUOTED = 4_000_000
MOST_FOLDERS = 400  # searched for files that a command made, the shallowest first
MOST_ENTRIES = 2_000  # in each
MOST_NAMESAKES = 3
TICK_NS = 20_000_000  # change times are this coarse
_SKIPPED = {"node_modules", "__pycache__", "venv", "site-packages"}
_SAFELY = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
HAS_CHANGE_TIME = os.name != "nt"  # Windows gives the creation time in its place


is_hash = re.compile("[0-9a-f]{16}").fullmatch


class Listing(NamedTuple):
    changed: int
    files: list[str]
    folders: list[str]


class Folder:
    def __init__(self, root: Path, ignored: str = "") -> None:
        self.root = root.resolve()
        self._prefix = os.path.join(self.root, "")  # noqa: PTH118 (strings: Path is slow on every call)
        self._ignored = {ignored + ending for ending in ("", "-wal", "-shm", "-journal")}
        self._hashes: dict[str, tuple[tuple[int, ...], str]] = {}
        self._listings: dict[str, Listing] = {}
        self._listing = threading.Lock()

    def _spelled(self, path: str) -> Path:
        """Names are compared in their composed form, but the disk may hold another."""
        found = self.root / path
        if path.isascii() or os.path.lexists(found) or not found.is_relative_to(self.root):
            return found
        found = self.root
        for name in (self.root / path).relative_to(self.root).parts:
            if not name.isascii() and Path(os.path.realpath(found)).is_relative_to(self.root):
                with suppress(OSError):
                    others = (entry.name for entry in islice(found.iterdir(), MOST_ENTRIES))
                    name = next(
                        (other for other in others if composed(other) == composed(name)), name
                    )
            found /= name
        return found

    def _inside(self, path: str) -> Path:
        real = Path(os.path.realpath(self._spelled(path)))
        if not real.is_relative_to(self.root) or path.startswith("~") or str(real) in self._ignored:
            raise PermissionError(path)
        return real

    @contextmanager
    def _open(self, path: str, largest: int) -> Iterator[tuple[BufferedReader, os.stat_result]]:
        real = self._inside(path)
        before = real.lstat()
        if not stat.S_ISREG(before.st_mode) or before.st_size > largest:
            raise PermissionError(path)
        with open(real, "rb", opener=lambda name, flags: os.open(name, flags | _SAFELY)) as file:
            status = os.fstat(file.fileno())
            if not os.path.samestat(before, status):  # swapped between the check and the open
                raise PermissionError(path)
            yield file, status

    def version(self, path: str, always_hash: bool = False) -> Version:
        if (known := self._hashes.get(path)) and not always_hash:
            try:
                if _signature(os.stat(self._prefix + path)) == known[0]:  # noqa: PTH116
                    return known[1]
            except OSError:
                pass
        try:
            with self._open(path, LARGEST_HASHED) as (file, status):
                settled = time.time_ns() - status.st_ctime_ns > TICK_NS
                version = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        except FileNotFoundError, NotADirectoryError:
            return MISSING
        except OSError, ValueError:
            return None
        if settled:  # else a second write within the same tick would leave the signature as it is
            self._hashes[path] = _signature(status), version
        return version

    def data(self, path: str, largest: int) -> bytes | None:
        """A file's bytes. None if it is missing, larger than this, or can't be read."""
        try:
            with self._open(path, largest) as (file, _):
                return file.read(largest)
        except OSError, ValueError:
            return None

    def text(self, path: str) -> str | None:
        try:
            with self._open(path, LARGEST_QUOTED) as (file, _):
                return file.read(LARGEST_QUOTED).decode("utf-8-sig", errors="replace")
        except FileNotFoundError:
            return ""
        except OSError, ValueError:
            return None

    def _walk(self) -> dict[str, Listing]:
        """The folders' listings. Only a folder whose entries changed is read again."""
        with self._listing:
            found: dict[str, Listing] = {}
            waiting = deque([""])
            while waiting and len(found) < MOST_FOLDERS:
                folder = waiting.popleft()
                with suppress(OSError):
                    found[folder] = self._list(folder)
                    waiting += found[folder].folders
            self._listings = found
            return found

    def _list(self, folder: str) -> Listing:
        changed = os.lstat(self._prefix + folder).st_mtime_ns
        known = self._listings.get(folder)
        if known and known.changed == changed:
            return known
        listing = Listing(changed if time.time_ns() - changed > TICK_NS else -1, [], [])
        with os.scandir(self._prefix + folder) as entries:
            for entry in islice(entries, MOST_ENTRIES):
                if entry.name.startswith(".") or entry.name in _SKIPPED:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    listing.folders.append(f"{folder}{entry.name}/")
                else:
                    listing.files.append(composed(entry.name))
        return listing

    def named(self, names: set[str]) -> list[str]:
        """The files that have one of these names, unless a name is too common to mean one."""
        found: dict[str, list[str]] = {}
        for folder, listing in self._walk().items():
            for name in names.intersection(listing.files):
                found.setdefault(name, []).append(folder + name)
        return [path for paths in found.values() if len(paths) <= MOST_NAMESAKES for path in paths]

    def written_since(self, path: str, moment: float) -> bool:
        """Whether the file was written, or renamed, after this moment."""
        try:
            status = os.lstat(self._prefix + path if path.isascii() else self._spelled(path))
        except OSError, ValueError:
            return False
        return status.st_ctime_ns >= _earliest(moment)

    def made_since(self, moment: float) -> Iterator[str]:
        for folder, listing in self._walk().items():
            if not 0 <= listing.changed < _earliest(moment):
                paths = (folder + name for name in listing.files)
                yield from (path for path in paths if self.written_since(path, moment))


def _earliest(moment: float) -> int:
    return int(moment * 1e9) - TICK_NS


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
