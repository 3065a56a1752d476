"""Codex. Any of its settings can be given as `-c key=value`."""

import json
import tomllib
from pathlib import Path

from carryon.core.messages import Json
from carryon.proxy.clients.launch import Launch, get, merged, read


def _override(text: str) -> Json:
    key, _, value = text.partition("=")
    for spelling in (value, json.dumps(value)):  # Codex takes what isn't TOML as a string
        try:
            return tomllib.loads(f"{key}={spelling}")
        except tomllib.TOMLDecodeError:
            continue
    return {}


def _config(launch: Launch) -> Json:
    home = Path(launch.env.get("CODEX_HOME") or Path.home() / ".codex")
    config = read(home / "config.toml", tomllib.loads)
    flags = merged(*(_override(text) for _, text in launch.options("-c", "--config")))
    named = [name for _, name in launch.options("-p", "--profile")]
    if profile := named[-1] if named else merged(config, flags).get("profile"):
        own_file = read(home / f"{profile}.config.toml", tomllib.loads)
        config = merged(config, get(config, "profiles", profile) or {}, own_file)
    return merged(config, flags)


def point(launch: Launch) -> None:
    config = _config(launch)
    provider = config.get("model_provider", "openai")
    if provider == "openai":  # kept, since Codex lists the sessions to resume by their provider
        key = "openai_base_url"
        theirs = config.get(key) or launch.env.get("OPENAI_BASE_URL")
    else:
        key = f"model_providers.{provider}.base_url"
        theirs = get(config, "model_providers", provider, "base_url")
    values = {}
    # Its other built-in providers can't be redirected.
    if provider == "openai" or get(config, "model_providers", provider):
        values[key] = launch.base_url(theirs, key, "/v1")
    else:
        launch.skips.append(f"codex's built-in provider {provider} skips the proxy.")
    if launch.offers_recall:
        values["mcp_servers.carryon.url"] = launch.mcp_url
        launch.recall = "tools.mcp__carryon__recall"
    # After the user's own, since `-c` after a subcommand replaces every `-c` before it.
    at = max((place.stop for place, _ in launch.options("-c", "--config")), default=0)
    launch.arguments[at:at] = [
        word for key, value in values.items() for word in ("-c", f"{key}={json.dumps(value)}")
    ]
