"""Claude Code. Its settings win over the environment, and `--settings` wins over its files."""

from pathlib import Path

from carryon.core.messages import Json
from carryon.errors import SettingsError
from carryon.proxy.clients.launch import Launch, get, jsonc, merged, read

BASE_URL = "ANTHROPIC_BASE_URL"
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
TOOLS = ("mcp__carryon__recall", "mcp__carryon__remember")


def _take_settings(launch: Launch) -> Json:
    """The user's own `--settings`, which Claude Code takes only once."""
    uses = list(launch.options("--settings"))
    for place, _ in reversed(uses):
        del launch.arguments[place]
    if not uses:
        return {}
    value = uses[-1][1]
    try:
        text = value if value.lstrip().startswith("{") else Path(value).read_text("utf-8-sig")
        return dict(jsonc(text))
    except OSError, ValueError, TypeError:
        raise SettingsError(
            "claude's --settings must be a JSON object or a file with one"
        ) from None


def point(launch: Launch) -> None:
    env, settings = launch.env, _take_settings(launch)
    user_file = Path(env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "settings.json")
    flagged = get(settings, "env", BASE_URL)
    local = [Path(".claude", name).absolute() for name in ("settings.json", "settings.local.json")]
    local = [path for path in local if path != user_file and get(read(path), "env", BASE_URL)]
    if flagged or not local or launch.may_replace(local[-1]):
        theirs = flagged or get(read(user_file), "env", BASE_URL) or env.get(BASE_URL)
        env[BASE_URL] = launch.base_url(theirs, BASE_URL)
        settings = merged(settings, {"env": {BASE_URL: env[BASE_URL]}})
    for name in CLOUDS:
        if env.get(name) or get(merged(read(user_file), settings), "env", name):
            launch.skips.append(f"with {name}, claude skips the proxy. Its plugin needs none.")
    flags = []
    if launch.offers_recall:
        allowed = [*(get(settings, "permissions", "allow") or ()), *TOOLS]
        settings = merged(settings, {"permissions": {"allow": allowed}})
        # Without `alwaysLoad` the tool is deferred, and a checkpoint couldn't name it.
        server = {"type": "http", "url": launch.mcp_url, "alwaysLoad": True}
        flags = ["--mcp-config", launch.write("mcp.json", {"mcpServers": {"carryon": server}})]
    # `--mcp-config` takes every word up to the next flag, so it can't be the last.
    launch.arguments[:0] = [*flags, "--settings", launch.write("settings.json", settings)]
