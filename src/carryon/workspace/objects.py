"""Where versions come from: the caller's own function, a local folder, or both."""

import posixpath
import re
from collections.abc import Callable
from itertools import islice

from carryon.core.entries import MISSING, Version
from carryon.core.paths import composed
from carryon.workspace.disk import HAS_CHANGE_TIME, Folder, is_hash

type Versions = Callable[[str], str | None]
MOST_MENTIONS = 100  # in one text
MENTION_REACH = 50_000  # characters of it
MOST_NEW = 200  # files
_MENTION = re.compile(
    r"https?://[^\s<>\"'`)]+[\w/]|(?<![\w./~-])[\w./~-]{1,300}\.[A-Za-z][A-Za-z0-9]{0,7}(?![A-Za-z0-9])"
)
_QUOTED = re.compile(r"[`\"'“‘「]([^`\"'“”‘’「」\n]{2,200})[`\"'”’」]")
_ASCII_RUN = re.compile(r"[\w./~-]++", re.ASCII)


def mentions(text: str) -> list[str]:
    """What might be a file's name or an address. Japanese puts no space before one."""
    text = composed(text[:MENTION_REACH])
    found = _MENTION.findall(text)
    ends = [_ASCII_RUN.findall(name) for name in found if not name.isascii()]
    found += [runs[-1] for runs in ends if runs]
    return list(islice(dict.fromkeys([*found, *_QUOTED.findall(text)]), MOST_MENTIONS))


def _is_local(path: str) -> bool:
    """Windows would connect to the host of a //host/share path, just to resolve it."""
    return "://" not in path and path[:2].replace("\\", "/") != "//"


class Objects:
    def __init__(self, folder: Folder | None, versions: Versions | None) -> None:
        self.folder, self._versions = folder, versions
        self.local = None if versions else folder  # where the folder is what gives versions
        self.workspace = folder.root.as_posix() if folder else ""

    def version(self, path: str, approved: bool = False) -> Version:
        try:
            version = self._versions(path) if self._versions else None
        except FileNotFoundError:
            return MISSING
        except Exception:  # the caller's sandbox may be down, and the agent must go on
            return None
        if version is None and self.folder and _is_local(path):
            return self.folder.version(path, always_hash=approved and not HAS_CHANGE_TIME)
        return None if version is None else str(version)

    def can_compare(self, version: Version) -> bool:
        """What another program's own function gave can't be compared with a file's hash."""
        return bool(self._versions or version in (None, MISSING) or is_hash(str(version)))

    def text(self, path: str) -> str | None:
        """A file's present text, where the folder is what gives its version."""
        return self.local.text(path) if self.local and _is_local(path) else None

    def written_since(self, path: str, moment: float) -> bool:
        return bool(self.local and _is_local(path) and self.local.written_since(path, moment))

    def find(self, names: list[str]) -> list[str]:
        """Files anywhere in the workspace that were mentioned by their name alone."""
        bare = {name for name in names if name == posixpath.basename(name) and "." in name}
        return self.folder.named(bare) if self.folder and bare else []

    def made_since(self, moment: float) -> list[str]:
        return list(islice(self.folder.made_since(moment), MOST_NEW)) if self.folder else []
