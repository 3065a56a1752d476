"""Claude Code. Its settings win over the environment, and `--settings` wins over its files."""

from pathlib import Path

from carryon.core.messages import Json
from carryon.errors import SettingsError
from carryon.proxy.clients import clouds
from carryon.proxy.clients.launch import Launch, get, jsonc, merged, read

BASE_URL = "ANTHROPIC_BASE_URL"
# The base URL of each cloud that the proxy can stand before, by the cloud's name in the variables.
CLOUDS = {"VERTEX": clouds.VERTEX, "BEDROCK": clouds.BEDROCK, "MANTLE": clouds.MANTLE}
OTHER_CLOUDS = ("FOUNDRY", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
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


def _env_in(settings: Json) -> Json:
    env = settings.get("env")
    return {name: value for name, value in env.items() if value} if isinstance(env, dict) else {}


def _is_on(theirs: Json, name: str) -> bool:
    return str(theirs.get(f"CLAUDE_CODE_{name}")).lower() in ("1", "true", "yes", "on")


def _cloud_url(launch: Launch, theirs: Json, cloud: str) -> str | None:
    if cloud == "VERTEX":
        return clouds.vertex(launch, theirs)
    is_unsigned = theirs.get(clouds.BEARER_KEY) or _is_on(theirs, f"SKIP_{cloud}_AUTH")
    return clouds.bedrock(launch, theirs, CLOUDS[cloud]) if is_unsigned else None


def _base_urls(launch: Launch, flagged: Json) -> dict[str, str]:
    """The variables that point it at the proxy. `flagged` are those of the user's `--settings`."""
    folder = launch.env.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    user_file = Path(folder, "settings.json")
    theirs = {**launch.env, **_env_in(read(user_file)), **flagged}
    files = [Path(".claude", name).absolute() for name in ("settings.json", "settings.local.json")]

    def is_ours(*names: str) -> bool:
        """False if a file in the workspace sets one of these, and so says where requests go."""
        open_names = set(names) - flagged.keys()
        local = [p for p in files if p != user_file and open_names & _env_in(read(p)).keys()]
        return not local or launch.may_replace(local[-1])

    urls = {BASE_URL: launch.base_url(theirs.get(BASE_URL), BASE_URL)} if is_ours(BASE_URL) else {}
    for cloud in (*CLOUDS, *OTHER_CLOUDS):
        if not _is_on(theirs, f"USE_{cloud}"):
            continue
        if cloud in CLOUDS and not is_ours(CLOUDS[cloud], "AWS_REGION"):
            continue
        if cloud in CLOUDS and (url := _cloud_url(launch, theirs, cloud)):
            urls[CLOUDS[cloud]] = url
            continue
        lack = f" unless it has {clouds.BEARER_KEY} and AWS_REGION" if cloud in CLOUDS else ""
        launch.skips.append(
            f"with CLAUDE_CODE_USE_{cloud}, claude skips the proxy{lack}. Its plugin needs none."
        )
    return urls


def point(launch: Launch) -> None:
    settings = _take_settings(launch)
    if urls := _base_urls(launch, _env_in(settings)):
        launch.env |= urls
        settings = merged(settings, {"env": urls})
    flags = []
    if launch.offers_recall:
        allowed = [*(get(settings, "permissions", "allow") or ()), *TOOLS]
        settings = merged(settings, {"permissions": {"allow": allowed}})
        # Without `alwaysLoad` the tool is deferred, and a checkpoint couldn't name it.
        server = {"type": "http", "url": launch.mcp_url, "alwaysLoad": True}
        flags = ["--mcp-config", launch.write("mcp.json", {"mcpServers": {"carryon": server}})]
    # `--mcp-config` takes every word up to the next flag, so it can't be the last.
    launch.arguments[:0] = [*flags, "--settings", launch.write("settings.json", settings)]
