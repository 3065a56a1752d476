"""mini-swe-agent. Its only tool is a shell, so it recalls with the `carryon` command."""

import os
import re
import shutil
import sysconfig
from pathlib import Path

import platformdirs

from carryon.checkpoint.sections import RECALL_COMMAND
from carryon.proxy.clients import sdk
from carryon.proxy.clients.launch import Launch, read

_ASSIGNMENT = re.compile(r"""^[ \t]*(?:export +)?(\w+) *= *['"]?([^\s'"]*)""", re.M)


def point(launch: Launch) -> None:
    env = launch.env
    folder = env.get("MSWEA_GLOBAL_CONFIG_DIR") or platformdirs.user_config_dir("mini-swe-agent")
    sdk.point(launch, read(Path(folder, ".env"), lambda text: dict(_ASSIGNMENT.findall(text))))
    if launch.offers_recall:
        launch.recall = RECALL_COMMAND
        if not shutil.which("carryon", path=env.get("PATH")):
            env["PATH"] = env.get("PATH", os.defpath) + os.pathsep + sysconfig.get_path("scripts")
