"""opencode. `OPENCODE_CONFIG_CONTENT` wins over its files."""

import json
import re
from pathlib import Path

from carryon.core.messages import Json
from carryon.errors import SettingsError
from carryon.proxy.clients.launch import Launch, get, jsonc, merged, read

CONTENT = "OPENCODE_CONFIG_CONTENT"
_VENDORS = ("anthropic", "openai")
_FILES = ("config.json", "opencode.json", "opencode.jsonc")


def _base_urls(config: Json) -> dict[str, str]:
    providers = config.get("provider")
    urls = {
        name: get(provider, "options", "baseURL") or get(provider, "api")
        for name, provider in (providers.items() if isinstance(providers, dict) else ())
    }
    return {name: url for name, url in urls.items() if isinstance(url, str)}


def _project_files() -> list[Path]:
    files = []
    for folder in (Path.cwd(), *Path.cwd().parents):
        files += [folder / inner / name for inner in ("", ".opencode") for name in _FILES[1:]]
        if (folder / ".git").exists():
            break
    return files


def _warn_of_skips(launch: Launch, config: Json, pointed: set[str]) -> None:
    named = [model for _, model in launch.options("-m", "--model")]
    provider = str(named[-1] if named else config.get("model", "")).partition("/")[0]
    if provider and provider not in pointed:
        remedy = "Its plugin needs none: run `carryon install opencode`."
        launch.skips.append(f"opencode's provider {provider} skips the proxy. {remedy}")


def point(launch: Launch) -> None:
    env = launch.env
    try:
        content = dict(jsonc(env.get(CONTENT) or "{}"))
    except ValueError, TypeError:
        raise SettingsError(f"{CONTENT} must be a JSON object") from None
    home = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    files = [home / name for name in _FILES] + [Path(env.get("OPENCODE_CONFIG", ""))]
    urls = _base_urls(merged(*map(read, files)))
    for path in _project_files():
        if local := _base_urls(read(path)):
            kept = {name: url for name, url in urls.items() if name not in local}
            urls = urls | local if launch.may_replace(path) else kept
    urls |= _base_urls(content)
    for _, model in launch.options("-m", "--model") if launch.mounts.is_fixed else ():
        urls.setdefault(model.partition("/")[0], "")
    ours: Json = {"provider": {}}
    for name, url in urls.items():
        url = re.sub(r"\{env:(\w+)\}", lambda found: env.get(found[1], ""), url)
        if launch.mounts.is_fixed or url.startswith(("http://", "https://")):
            ours["provider"][name] = {"options": {"baseURL": launch.base_url(url, name, "/v1")}}
    # Naming these two in the settings would switch them on for a user who has no key for them.
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        env[name] = launch.base_url(env.get(name), name, "/v1")
    _warn_of_skips(launch, merged(*map(read, files), content), {*ours["provider"], *_VENDORS})
    if launch.offers_recall:
        ours["mcp"] = {"carryon": {"type": "remote", "url": launch.mcp_url, "oauth": False}}
    env[CONTENT] = json.dumps(merged(content, ours))
