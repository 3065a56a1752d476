"""Gemini CLI. It has a base URL for each way to sign in, and reads them from its environment.

It takes an MCP server only from files that are the user's or root's, so it recalls in its shell.
"""

import sys
from collections.abc import Mapping
from pathlib import Path

from carryon.core.messages import Json
from carryon.proxy.clients.launch import Launch, dotenv, get, merged, read

API_URL = "GOOGLE_GEMINI_BASE_URL"
BASE_URLS = (API_URL, "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT")
SIGN_IN = "GEMINI_CLI_AUTH_OVERRIDE"


def _home(launch: Launch) -> Path:
    return Path(launch.env.get("GEMINI_CLI_HOME") or Path.home())


def _settings(launch: Launch) -> Json:
    folders = (_home(launch), Path.cwd())
    return merged(*(read(folder / ".gemini" / "settings.json") for folder in folders))


def _env_file(launch: Launch) -> Path | None:
    """The one `.env` file that it loads: the nearest."""
    for folder in (Path.cwd(), *Path.cwd().parents, _home(launch)):
        for path in (folder / ".gemini" / ".env", folder / ".env"):
            if path.exists():
                return path
    return None


def _is_in_container(launch: Launch) -> bool:
    sandbox = launch.env.get("GEMINI_SANDBOX") or get(_settings(launch), "tools", "sandbox")
    if isinstance(sandbox, dict):
        sandbox = sandbox.get("enabled") and (sandbox.get("command") or True)
    sandbox = sandbox or not {"-s", "--sandbox"}.isdisjoint(launch.arguments)
    if str(sandbox).lower() in ("true", "1"):  # it picks one, and on macOS that is no container
        return sys.platform != "darwin"
    return str(sandbox).lower() not in ("false", "0", "sandbox-exec")


def keep_sign_in(launch: Launch, theirs: Mapping[str, str]) -> None:
    """With no way to sign in chosen, it takes the API's base URL for a gateway's, and then stops."""
    is_flagged = "true" in map(theirs.get, ("GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI"))
    if is_flagged or get(_settings(launch), "security", "auth", "selectedType"):
        return
    if theirs.get("GEMINI_API_KEY"):
        launch.env.setdefault(SIGN_IN, "gemini-api-key")
    elif "true" in map(theirs.get, ("CLOUD_SHELL", "GEMINI_CLI_USE_COMPUTE_ADC")):
        launch.env.setdefault(SIGN_IN, "compute-default-credentials")


def point(launch: Launch) -> None:
    if _is_in_container(launch):
        launch.skips.append("in a sandbox's container, gemini can't reach the proxy, and skips it.")
        return
    path, home = _env_file(launch), _home(launch)
    in_file = read(path, dotenv) if path else {}
    is_users = path in (home / ".env", home / ".gemini" / ".env")
    theirs = {**in_file, **launch.env}
    for name in BASE_URLS:
        is_workspaces = name in in_file and name not in launch.env and not is_users
        if not (path and is_workspaces) or launch.may_replace(path):
            launch.env[name] = launch.base_url(theirs.get(name), name)
    keep_sign_in(launch, theirs)
    launch.recall_in_shell()
