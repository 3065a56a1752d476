"""mini-swe-agent. Its only tool is a shell, so it recalls with the `carryon` command."""

from pathlib import Path

import platformdirs

from carryon.proxy.clients import sdk
from carryon.proxy.clients.launch import Launch, dotenv, read


def point(launch: Launch) -> None:
    env = launch.env
    folder = env.get("MSWEA_GLOBAL_CONFIG_DIR") or platformdirs.user_config_dir("mini-swe-agent")
    sdk.point(launch, read(Path(folder, ".env"), dotenv))
    launch.recall_in_shell()
