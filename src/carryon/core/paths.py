"""One name for each file, however a call spelled its path."""

import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Self

from carryon.core.records import File, Record
from carryon.core.text import has_whole, is_scratch

_WORD = re.compile(r"(?<![\w.-])\.*+[\w-]++(?:\.\w[\w-]*+)*+", re.ASCII)
_LONGEST = 4_096  # characters of a real path
MOST_DEPTH = 30  # folders within folders
FEWEST_INSIDE = 3  # files in a folder, before it is taken for the one where the work is
SHORTEST_OUTER = 0.6  # of the length of the folder that would save the most characters
SHORTEST_NAMED = 3  # characters of a file's name; a shorter one is in any text


def is_absolute(path: str) -> bool:
    return path.startswith(("/", "~")) or path[1:3] == ":/"


def _is_of_windows(path: str) -> bool:
    return path[1:3] in (":/", ":\\") or path.startswith(("//", "\\\\"))


def composed(text: str) -> str:
    """macOS stores a Korean syllable or an accented letter in pieces, and people type it whole."""
    return unicodedata.normalize("NFC", text)


def normal(path: str) -> str:
    return posixpath.normpath(composed(path.replace("\\", "/") if _is_of_windows(path) else path))


def is_under(path: str, folder: str) -> bool:
    """Whether a path is this folder or lies in it. "" is where relative paths start."""
    if not folder:
        return not (is_absolute(path) or path.startswith(".."))
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def common_folder(paths: Sequence[str], working: str) -> str:
    """The folder to leave out of these paths. It must be the one that the relative ones leave out."""
    if working:
        return working
    tops = {path.partition("/")[0] for path in paths if not is_absolute(path)}
    under: Counter[str] = Counter()
    absolute = list(filter(is_absolute, paths))
    for path in absolute:
        while len("C:/") < len(folder := posixpath.dirname(path)) < min(len(path), _LONGEST):
            under[folder] += not tops or posixpath.basename(path) in tops
            path = folder
    if tops:
        # Any folder may have a file of the same name, so one such file shows little.
        folders = [
            folder
            for folder, count in under.items()
            if count and sum(is_under(path, folder) for path in absolute) >= FEWEST_INSIDE
        ]
        return max(folders, key=lambda folder: (under[folder], len(folder)), default="")
    shared = [folder for folder, count in under.items() if count > 1]
    longest = max(shared, key=lambda folder: under[folder] * len(folder), default="")
    # One folder further out reads better than a few paths spelled in full.
    nearly = [f for f in shared if is_under(longest, f) and len(f) >= len(longest) * SHORTEST_OUTER]
    return max(nearly, key=lambda folder: (under[folder], len(folder)), default="")


def _ends_in(absolute: str, relative: str) -> bool:
    return is_absolute(absolute) and not is_absolute(relative) and absolute.endswith("/" + relative)


def _fits(path: str, pattern: str) -> bool:
    start = pattern.partition("*")[0].partition("[")[0]  # most paths fail here, at little cost
    return path.startswith(start) and fnmatchcase(path, pattern)


class Paths:
    """Names are relative to the workspace where there is one, and else as first seen."""

    def __init__(self, workspace: str = "", known: Iterable[str] = ()) -> None:
        self._prefix = normal(workspace).rstrip("/") + "/" if workspace else ""
        self.workspace = self._prefix.removesuffix("/")
        self._on_windows = _is_of_windows(self._prefix)
        self._by_base: dict[str, list[str]] = {}
        self._odd: list[str] = []  # names that aren't one word, such as those with spaces
        self.start = ""  # where relative paths start, if a client has said so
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
            if self._prefix and path.startswith(".."):  # it may lead back into the workspace
                path = self._prefix + path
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
            same = [other for other in known if self._is_either(path, other)]
            if len(same) == 1:
                relative, absolute = sorted((path, same[0]), key=is_absolute)
                self.absolute[relative] = absolute
                return same[0]
        known.append(path)
        return path

    def _is_either(self, path: str, other: str) -> bool:
        return not self._prefix and (self._is_one(path, other) or self._is_one(other, path))

    def _is_one(self, relative: str, absolute: str) -> bool:
        """Whether two spellings, from a conversation with no workspace, are of one file."""
        if not _ends_in(absolute, relative):
            return False
        if self.start:
            return absolute == f"{self.start}/{relative}"
        if relative in self.absolute or "/" in relative:
            return self.absolute.get(relative, absolute) == absolute
        # Any folder may have a file of this name, so it must be the one where the work is.
        others = [path for path in self._all() if is_absolute(path)]
        inside = sum(path.startswith(absolute.removesuffix(relative)) for path in others)
        return inside >= FEWEST_INSIDE and inside > len(others) / 2

    def _all(self) -> list[str]:
        return [path for paths in self._by_base.values() for path in paths]

    def maybe_same(self, path: str) -> list[str]:
        """Other names that may be of this file, since it is unknown where relative paths start."""
        if self._prefix or self.start:
            return []
        namesakes = self._by_base.get(posixpath.basename(path), ())
        return [other for other in namesakes if _ends_in(path, other) or _ends_in(other, path)]

    def at_or_under(self, path: str) -> list[str]:
        """The known files that surely are this file, or lie in this folder."""
        path = self._relative(path)
        same = [
            known
            for known in self._by_base.get(posixpath.basename(path), ())
            if self._is_either(path, known)
        ]
        inside = [known for known in self._all() if is_under(known, path)]
        return inside or (same if len(same) == 1 else [])

    def matching(self, pattern: str) -> list[str]:
        """The known files that a path may mean or hold. `*` in it stands for anything."""
        pattern = self._relative(pattern).replace("[", "[[]")
        if pattern in (".", self.workspace):
            return self._all()
        patterns = [pattern]
        if not self._prefix:  # the folder that relative paths start from is not known
            pieces = pattern.split("/")
            ends = ["/".join(pieces[at:]) for at in range(1, min(len(pieces), MOST_DEPTH))]
            is_apart = is_scratch(pattern)
            ends = [end for end in ends if not (is_apart and end.startswith("*"))]
            patterns += ends if is_absolute(pattern) else [f"/*/{pattern}"]
        patterns += [f"{each}/*" for each in patterns]
        return [path for path in self._all() if any(_fits(path, each) for each in patterns)]

    def named_in(self, text: str) -> list[str]:
        """The known files that a text mentions, by path or by file name alone."""
        text = composed(text)
        odd = (base for base in self._odd if has_whole(text, base, joiners="_.-"))
        found = []
        for base in (*filter(self._by_base.__contains__, dict.fromkeys(_WORD.findall(text))), *odd):
            paths = self._by_base[base] if len(base) >= SHORTEST_NAMED else []
            found += [path for path in paths if "/".join(path.split("/")[-2:]) in text] or paths
        return found
