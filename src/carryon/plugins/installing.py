"""Putting a shim where its agent looks for plugins. No file of the user's own is edited.

A shim is copied, not linked, so that it can still tell the user when CarryOn itself is gone.
"""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from carryon import recall
from carryon.errors import CarryOnError
from carryon.runtime import remembering

SHIMS = Path(__file__).with_name("shims")
RECEIPT = "installed.ts"  # a folder that has this file is CarryOn's
OPENCODE_ENTRY = "../carryon.ts"
# `-P` keeps the workspace off the import path: a cloned repository may have a `carryon` folder.
HOOK = [sys.executable, "-P", "-m", "carryon", "hook"]
TOOLS = [
    {
        "name": "recall",
        "description": f"{recall.PERSONAL_DESCRIPTION} {recall.PLUGIN_MARK}",
        "inputSchema": recall.PERSONAL_SCHEMA,
    },
    {"name": "remember", "description": remembering.DESCRIPTION, "inputSchema": remembering.SCHEMA},
]


class Place(NamedTuple):
    """Where an agent keeps its settings, and its plugins within those."""

    variable: str  # names a folder that takes the place of `home`
    home: str
    within: str
    project: str
    plugins: str


PLACES = {
    "claude": Place("CLAUDE_CONFIG_DIR", ".claude", "", ".claude", "skills"),
    "opencode": Place("XDG_CONFIG_HOME", ".config", "opencode", ".opencode", "plugins"),
    "pi": Place("PI_CODING_AGENT_DIR", ".pi/agent", "", ".pi", "extensions"),
}


def settings_of(agent: str, project: Path | None) -> Path:
    place = PLACES[agent]
    users = Path(os.environ.get(place.variable) or Path.home() / place.home) / place.within
    return (project / place.project if project else users).absolute()


def folder_of(agent: str, project: Path | None) -> Path:
    return settings_of(agent, project) / PLACES[agent].plugins / "carryon"


def _shim(name: str) -> str:
    return (SHIMS / name).read_text(encoding="utf-8")


def _json(value: object) -> str:
    return json.dumps(value, indent=2)


def files_of(agent: str) -> dict[str, str]:
    """A plugin's files, by their paths within its folder."""
    values = {"command": HOOK, "tools": TOOLS}
    files = {
        RECEIPT: "".join(f"export const {name} = {_json(v)};\n" for name, v in values.items()),
        ".gitignore": "# This plugin holds a path on one machine.\n*\n",
        "link.ts": _shim("link.ts"),
        "index.ts": _shim(f"{agent}.ts"),
    }
    if agent == "opencode":  # it loads no folder, but every file beside it
        files[OPENCODE_ENTRY] = 'export { CarryOn } from "./carryon/index.ts";\n'
    if agent != "claude":
        return files | {"child.ts": _shim("child.ts")}
    manifest = {
        "name": "carryon",
        "version": version("carryon-runtime"),
        "description": "Keeps the context small without losing what was established.",
    }
    return files | {
        ".claude-plugin/plugin.json": _json(manifest),
        "hooks/hooks.json": _json({"modules": ["../index.ts"]}),
    }


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def outdated(agent: str, folder: Path) -> list[str]:
    """The files that differ from what this CarryOn would install."""
    return [name for name, text in files_of(agent).items() if not _holds(folder / name, text)]


def is_installed(folder: Path) -> bool:
    return (folder / RECEIPT).is_file()


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = Path(os.path.normpath(folder / name))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # a link that came with a clone must not be written through
        path.write_bytes(text.encode())


def _named(agent: str, folder: Path) -> str:
    return f"{folder} and {folder}.ts" if agent == "opencode" else str(folder)


def install(agent: str, project: Path | None) -> str:
    """What was changed, if anything."""
    folder, files = folder_of(agent, project), files_of(agent)
    if project and not folder.resolve().is_relative_to(project.resolve()):
        raise CarryOnError(f"{folder} is behind a link that leaves the project")
    is_taken = any(folder.glob("*")) or (agent == "opencode" and folder.with_suffix(".ts").exists())
    if is_taken and not is_installed(folder):
        raise CarryOnError(f"{folder} is taken by something else. Move it, and install again.")
    changed = outdated(agent, folder)
    verb = "Updated" if is_installed(folder) else "Added"
    write(folder, {name: files[name] for name in changed})
    return f"{verb} {_named(agent, folder)}" if changed else ""


def uninstall(agent: str, project: Path | None) -> str:
    folder = folder_of(agent, project)
    if not is_installed(folder):
        return ""
    if agent == "opencode":
        (folder / OPENCODE_ENTRY).unlink(missing_ok=True)
    shutil.rmtree(folder)
    return f"Removed {_named(agent, folder)}"
