"""Claude on Vertex and on Bedrock. The SDKs and Claude Code read the same variables."""

import re
from collections.abc import Mapping

from carryon.proxy.clients.launch import Launch

VERTEX = "ANTHROPIC_VERTEX_BASE_URL"
BEDROCK = "ANTHROPIC_BEDROCK_BASE_URL"
MANTLE = "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"  # Bedrock's endpoint with Anthropic's own paths
BEARER_KEY = "AWS_BEARER_TOKEN_BEDROCK"
_IN_REGION = {
    BEDROCK: "https://bedrock-runtime.{}.amazonaws.com",
    MANTLE: "https://bedrock-mantle.{}.api.aws/anthropic",
}
_REGION = re.compile(r"[a-z0-9-]+")


def vertex(launch: Launch, theirs: Mapping[str, str]) -> str:
    """Each request's path names its region, so that needs no variable."""
    return launch.base_url(theirs.get(VERTEX), VERTEX, "/v1")


def bedrock(launch: Launch, theirs: Mapping[str, str], name: str) -> str | None:
    """The URL for one of Bedrock's variables. None if nothing tells where its requests would go."""
    region = theirs.get("AWS_REGION") or theirs.get("AWS_DEFAULT_REGION") or ""
    usual = _IN_REGION[name].format(region) if _REGION.fullmatch(str(region)) else ""
    if not (theirs.get(name) or usual or launch.mounts.is_fixed):
        return None
    return launch.base_url(theirs.get(name) or usual, name)
