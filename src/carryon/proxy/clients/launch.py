"""An agent's command line and environment, while they are being prepared."""

import json
import os
import re
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from carryon.checkpoint.sections import RECALL_COMMAND
from carryon.core.messages import Json
from carryon.proxy.routes import Mounts

# Strings and comments match even if they never end: a failed match would be tried at each later start.
_STRING = r'("(?:\\.|[^"\\])*+"?)'
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_TRAILING_COMMA = r",(?=\s*[]}])"

_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *['"]?([^\s'"]*)""", re.M)


class Launch(Struct):
    program: str
    arguments: list[str]
    env: dict[str, str]
    address: str  # the proxy's, with its access token
    mounts: Mounts
    scratch: Path  # a private folder that lasts as long as the run
    offers_recall: bool
    recall: str = ""  # what checkpoints should call the recall tool, if requests won't list it
    skips: list[str] = []  # why some of the agent's requests won't reach the proxy

    @property
    def mcp_url(self) -> str:
        return f"{self.address}/mcp"

    def base_url(self, theirs: object, source: str, version: str = "") -> str:
        """The URL that stands in for the one that `source` set, or else for the vendor's."""
        return self.address + self.mounts.add(str(theirs or ""), source, version)

    def may_replace(self, path: Path) -> bool:
        """Whether to replace a base URL that a file in the workspace sets."""
        if not self.mounts.is_fixed:
            self.skips.append(
                f"{path} sets a base URL. To put CarryOn before it, pass it as --upstream."
            )
        return self.mounts.is_fixed

    def recall_in_shell(self) -> None:
        """For an agent that can't be given a tool: its checkpoints name the `carryon` command."""
        if not self.offers_recall:
            return
        self.recall, path = RECALL_COMMAND, self.env.get("PATH", os.defpath)
        if not shutil.which("carryon", path=path):
            self.env["PATH"] = path + os.pathsep + sysconfig.get_path("scripts")

    def options(self, *names: str) -> Iterator[tuple[slice, str]]:
        """The place and value of each use of an option."""
        for at, argument in enumerate(self.arguments):
            name, equals, value = argument.partition("=")
            if argument == "--":
                return
            if name in names and equals:
                yield slice(at, at + 1), value
            elif name in names and self.arguments[at + 1 :]:
                yield slice(at, at + 2), self.arguments[at + 1]

    def write(self, name: str, value: Json) -> str:
        """A file for the agent to read, since other users can see its arguments."""
        path = self.scratch / name
        path.write_text(json.dumps(value), encoding="utf-8")
        return str(path)


def jsonc(text: str) -> Any:
    """JSON that may hold comments and trailing commas."""
    for extra in (_COMMENT, _TRAILING_COMMA):
        text = re.sub(f"{_STRING}|{extra}", lambda found: found[1] or "", text, flags=re.S)
    return json.loads(text)


def dotenv(text: str) -> dict[str, str]:
    return dict(_ASSIGNMENT.findall(text))


def read(path: Path, parse: Callable[[str], Any] = jsonc) -> Json:
    """An agent's own settings. If they are broken, the agent will say so."""
    try:
        # One that came with a clone may be a link to a device that never ends.
        value = parse(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except OSError, ValueError, RecursionError:
        return {}
    return value if isinstance(value, dict) else {}


def merged(*layers: Json) -> Json:
    """Nested settings, where a later layer wins."""
    whole: Json = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, dict) and isinstance(whole.get(key), dict)
            whole[key] = merged(whole[key], value) if both else value
    return whole


def get(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
