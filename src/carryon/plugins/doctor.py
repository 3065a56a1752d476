"""Whether CarryOn is active in each agent, and what to do if not."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from carryon.context import Context
from carryon.errors import CarryOnError
from carryon.plugins import codex_settings, installing
from carryon.proxy.clients.launch import get, merged, read

OLDEST = {"claude": (2, 1, 358), "opencode": (1, 19), "pi": (1, 12), "codex": (0, 177)}  # as tested
PATIENCE = 20  # seconds for an agent to tell its version
_NO_MODS = ("disableAllHooks", "allowManagedHooksOnly")
_NO_COMPACTION = ("DISABLE_COMPACT", "DISABLE_AUTO_COMPACT")
_MANAGED = (
    "/etc/claude-code",
    "/Library/Application Support/ClaudeCode",
    "C:/Program Files/ClaudeCode",
)


class Finding(Struct, frozen=True):
    agent: str
    active: bool
    advice: str
    is_fault: bool = False  # it is installed, and still not active


def _version(program: str) -> tuple[int, ...]:
    """Empty if it can't be told."""
    try:
        told = subprocess.run(
            [program, "--version"], capture_output=True, stdin=subprocess.DEVNULL, timeout=PATIENCE
        )
    except OSError, subprocess.TimeoutExpired:
        return ()
    found = re.search(rb"(\d+)\.(\d+)\.(\d+)", told.stdout)
    return tuple(map(int, found.groups())) if found else ()


def _claude_obstacles(project: Path, env: Mapping[str, str]) -> Iterator[str]:
    home = installing.settings_of("claude", None)
    files = [home / "settings.json", *(project / ".claude").glob("settings*.json")]
    files += [Path(folder, "managed-settings.json") for folder in _MANAGED]
    settings = merged(*map(read, files))
    for key in _NO_MODS:
        if settings.get(key):
            yield f"its setting {key} keeps plugins from running"
    if get(settings, "enabledPlugins", "carryon@skills-dir") is False:
        yield "the plugin is turned off: run `claude plugin enable carryon@skills-dir`"
    for name in _NO_COMPACTION:
        if (get(settings, "env", name) or env.get(name, "")) not in ("", "0", "false"):
            yield f"{name} keeps it from folding: unset that"
    state = read(Path(env.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))
    if (state | settings).get("autoCompactEnabled") is False:
        yield "auto-compact is off, which keeps it from folding: turn it on in /config"


def obstacle(agent: str, program: str, project: Path) -> str:
    """Why a plugin would not work in this agent, if there is a reason."""
    if agent == "claude" and (reason := next(_claude_obstacles(project, os.environ), "")):
        return reason
    if _version(program) < OLDEST[agent]:
        return f"it needs version {'.'.join(map(str, OLDEST[agent]))} or later: update {agent}"
    return ""


def _installs(agent: str, project: Path) -> Iterator[tuple[str, bool]]:
    """The command that made each, and whether it is as this CarryOn would make it."""
    scopes = {None: "", project: " --project"}
    for scope, flag in scopes.items():
        command = f"carryon install {agent}{flag}"
        if agent == "codex":
            folder = codex_settings.folder_of(scope)
            if codex_settings.changes(folder, is_wanted=False):
                yield command, not codex_settings.changes(folder, is_wanted=True)
        elif installing.is_installed(folder := installing.folder_of(agent, scope)):
            yield command, not installing.outdated(agent, folder)


def _own_fault(project: Path) -> str:
    try:
        with Context(project) as context:
            return "" if context.store_works() else "the store can't be opened: check `store`"
    except CarryOnError as error:
        return str(error)


def examine(agent: str, project: Path) -> Finding:
    program, installs = shutil.which(agent), dict(_installs(agent, project))
    if not installs:
        advice = f"run `carryon install {agent}`" if program else f"{agent} is not on PATH"
        return Finding(agent, False, f"not installed: {advice}")
    outdated = [command for command, is_current in installs.items() if not is_current]
    fault = f"the plugin is out of date: run `{outdated[0]}`" if outdated else _own_fault(project)
    if fault := fault or (obstacle(agent, program, project) if program else ""):
        return Finding(agent, False, fault, is_fault=True)
    if agent == "codex":
        return Finding(agent, True, "once its hook is trusted in /hooks; Codex is not folded")
    return Finding(agent, True, "" if program else f"but {agent} is not on PATH, so is unchecked")
