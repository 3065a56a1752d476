"""How each agent is pointed at a private proxy and given the recall tool.

Only flags and variables are used. A base URL that the user had set becomes the proxy's upstream.
One that a file in the workspace sets is left alone, since such a file can't say where CarryOn
sends requests.
"""

from collections.abc import Callable
from pathlib import PurePath

from carryon.proxy.clients import claude, codex, gemini, mini, opencode, sdk
from carryon.proxy.clients.launch import Launch

_CLIENTS: dict[str, Callable[[Launch], None]] = {
    "claude": claude.point,
    "codex": codex.point,
    "gemini": gemini.point,
    "opencode": opencode.point,
    "mini": mini.point,
    "mini-swe-agent": mini.point,
}


def point(launch: Launch) -> None:
    _CLIENTS.get(PurePath(launch.program).stem.lower(), sdk.point)(launch)
    # An HTTP proxy from the environment can't reach this machine's loopback address.
    direct = launch.env.get("no_proxy") or launch.env.get("NO_PROXY") or ""
    if direct != "*" and any(name.lower().endswith("_proxy") for name in launch.env):
        launch.env["no_proxy"] = launch.env["NO_PROXY"] = f"{direct},127.0.0.1".lstrip(",")
