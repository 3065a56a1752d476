"""One name for each file, however a call spelled its path."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from carryon.core.records import File, Record
from carryon.core.text import has_whole

_WORD = re.compile(r"(?<![\w.-])\.*[\w-]+(?:\.\w[\w-]*)*", re.ASCII)
_LONGEST = 4_096  # characters of a real path
_FOLDER_NOTE = re.compile(r"<cwd>([^<\n]+)</cwd>|[Ww]orking directory: (\S+)")


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:3] == ":/"


def _is_of_windows(path: str) -> bool:
    return path[1:3] in (":/", ":\\") or path.startswith(("//", "\\\\"))


def normal(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/") if _is_of_windows(path) else path)


def folder_in(note: str) -> str | None:
    """The working folder that a client's note gives. It only ever shortens names."""
    found = _FOLDER_NOTE.search(note)
    return normal(found[1] or found[2]) if found else None


def common_folder(paths: Sequence[str], working: str) -> str:
    """The folder to leave out of these paths. It must be the one that the relative ones leave out."""
    if working:
        return working
    tops = {path.partition("/")[0] for path in paths if not is_absolute(path)}
    under: Counter[str] = Counter()
    for path in filter(is_absolute, paths):
        while 3 < len(folder := posixpath.dirname(path)) < min(len(path), _LONGEST):
            under[folder] += not tops or posixpath.basename(path) in tops
            path = folder
    least = 1 if tops else max(len(paths) * 0.6, 2)
    folders = [folder for folder, count in under.items() if count >= least]
    return max(folders, key=lambda folder: (under[folder] if tops else 0, len(folder)), default="")


class Paths:
    """Names are relative to the workspace where there is one, and else as first seen."""

    def __init__(self, workspace: str = "", known: Iterable[str] = ()) -> None:
        self._prefix = normal(workspace).rstrip("/") + "/" if workspace else ""
        self._on_windows = _is_of_windows(self._prefix)
        self._by_base: dict[str, list[str]] = {}
        self._odd: list[str] = []  # names that aren't one word, such as those with spaces
        self.absolute: dict[str, str] = {}  # of relative paths, where a call has shown it
        for path in known:
            self._namesakes(path).append(path)

    @classmethod
    def of(cls, workspace: str, records: Mapping[str, Record]) -> Self:
        return cls(workspace, (r.path for r in records.values() if isinstance(r, File)))

    def _namesakes(self, path: str) -> list[str]:
        if (base := path.rpartition("/")[2]) not in self._by_base:
            self._by_base[base] = []
            if not _WORD.fullmatch(base):
                self._odd.append(base)
        return self._by_base[base]

    def _relative(self, path: str) -> str:
        if not self._on_windows:
            return normal(path).removeprefix(self._prefix)
        # Programs there differ in their separators, and in the case of a drive's letter.
        path, length = normal(path.replace("\\", "/")), len(self._prefix)
        return path[length:] if path[:length].lower() == self._prefix.lower() else path

    def name(self, path: str) -> str:
        path = path if "://" in path else self._relative(path)
        known = self._namesakes(path)
        if path in known:
            return path
        if not self._prefix:
            same = [
                other for other in known if self._is_one(path, other) or self._is_one(other, path)
            ]
            if len(same) == 1:
                relative, absolute = sorted((path, same[0]), key=is_absolute)
                self.absolute[relative] = absolute
                return same[0]
        known.append(path)
        return path

    def _is_one(self, relative: str, absolute: str) -> bool:
        """Whether two spellings, from a conversation with no workspace, are of one file."""
        if is_absolute(relative) or not (
            is_absolute(absolute) and absolute.endswith("/" + relative)
        ):
            return False
        if relative in self.absolute or "/" in relative:
            return self.absolute.get(relative, absolute) == absolute
        # Any folder may have a file of this name, so it must be the one where the work is.
        others = [path for paths in self._by_base.values() for path in paths if is_absolute(path)]
        inside = sum(path.startswith(absolute.removesuffix(relative)) for path in others)
        return inside * 2 >= len(others)

    def named_in(self, text: str) -> list[str]:
        """The known files that a text mentions, by path or by file name alone."""
        odd = (base for base in self._odd if has_whole(text, base, joiners="_.-"))
        found = []
        for base in (*filter(self._by_base.__contains__, dict.fromkeys(_WORD.findall(text))), *odd):
            paths = self._by_base[base] if len(base) > 2 else []
            found += [path for path in paths if "/".join(path.split("/")[-2:]) in text] or paths
        return found
