"""An agent with an empty environment and home, pointed straight at the mock provider."""

import json
import subprocess
from pathlib import Path
from typing import Any

from agents import AGENTS, Agent
from servers import CARRYON

BUDGET = 12_000
PATIENCE = 600  # seconds for one session
MODEL = "claude-sonnet-5-5"
_PI = ["pi", "--offline", "--model", f"anthropic/{MODEL}", "-p"]
# No person is there to trust the hook, and the limit brings on Codex's own compaction.
_CODEX = [
    *AGENTS["codex"].sessions["start"],
    *("--dangerously-bypass-hook-trust", "-c", "model_auto_compact_token_limit=24000"),
]

PLUGGED = {
    "claude": AGENTS["claude"],
    # It changes its tools to plan, which breaks its own signed thinking.
    "opencode": AGENTS["opencode"]._replace(
        sessions={name: AGENTS["opencode"].sessions[name] for name in ("start", "resume")}
    ),
    "pi": Agent(
        sessions={"start": _PI, "resume": [*_PI, "--continue"]},
        env={},
        shell=lambda command: ("bash", {"command": command}),
        write=lambda path, text: ("write", {"path": str(path), "content": text}),
        read=lambda path: ("read", {"path": str(path)}),
        edit=lambda path, old, new: (
            "edit",
            {"path": str(path), "edits": [{"oldText": old, "newText": new}]},
        ),
        recall=lambda id, query: ("carryon_recall", {"checkpoint": id, "query": query}),
    ),
    "codex": AGENTS["codex"]._replace(
        sessions={"start": _CODEX, "resume": [*_CODEX, "resume", "--last"]}
    ),
}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def furnish(name: str, path: str, folder: Path, url: str) -> dict[str, Any]:
    """Make an agent's folders, and return the options that start it in them."""
    home, shop = folder / "home", folder / "shop"
    for each in (home, shop, folder / "tmp"):
        each.mkdir(parents=True, exist_ok=True)
    env = {"PATH": path, "HOME": str(home), "TMPDIR": str(folder / "tmp"), "PWD": str(shop)}
    env |= PLUGGED[name].env | {"ANTHROPIC_API_KEY": "dummy", "CARRYON_BUDGET": str(BUDGET)}
    if name == "claude":
        env |= {"ANTHROPIC_BASE_URL": url, "CLAUDE_CODE_MAX_RETRIES": "0"}
    elif name == "opencode":
        anthropic = {"models": {MODEL: {}}, "options": {"baseURL": f"{url}/v1"}}
        env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"provider": {"anthropic": anthropic}})
        env["npm_config_offline"] = "true"  # with any plugin, it first tries to fetch a package
    elif name == "pi":
        providers = {"providers": {"anthropic": {"baseUrl": url}}}
        _write(home / ".pi/agent/models.json", json.dumps(providers))
    else:
        mock = f'name = "mock"\nbase_url = "{url}/v1"\nenv_key = "CODEX_API_KEY"\n'
        _write(
            home / ".codex/config.toml", f'model_provider = "mock"\n[model_providers.mock]\n{mock}'
        )
    return {"env": env, "cwd": shop, "text": True, "stdin": subprocess.DEVNULL}


def carryon(options: dict[str, Any], *words: str) -> str:
    return subprocess.run([*CARRYON, *words], stdout=subprocess.PIPE, check=True, **options).stdout
