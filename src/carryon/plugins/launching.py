"""`carryon run -- claude` with the plugin for that one run, so that it needs no other base URL."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from carryon import settings
from carryon.core.identity import alias
from carryon.core.text import counted
from carryon.core.usage import Usage
from carryon.plugins import doctor, installing
from carryon.proxy import child
from carryon.runtime import latest
from carryon.store.store import Store

WITHOUT_PLUGINS = ("--bare", "--safe-mode")  # Claude Code's flags
RUN_ID_BYTES = 16


def is_claude(command: Sequence[str]) -> bool:
    return Path(command[0]).stem.lower() == "claude"


def obstacle(command: Sequence[str], store: str) -> str:
    """Why this run needs the proxy, if it does."""
    if flags := [word for word in command if word in WITHOUT_PLUGINS]:
        return f"{flags[0]} turns plugins off"
    if store == ":memory:":
        return "the plugin needs a store that lasts"
    return doctor.obstacle("claude", shutil.which(command[0]) or command[0], Path.cwd())


def _summary(location: str, run_id: str) -> str:
    store = Store(location)
    with closing(store.database):
        conversations = store.aliased(alias("", "run", run_id))
        used = Usage.total(store.usage(each.id) for each in conversations)
    if not used.calls:
        return "no conversation was stored"
    calls, saved = (
        f"the conversation has had {counted(used.calls, 'call')}",
        used.unfolded - used.prompt,
    )
    if saved <= 0:
        return f"{calls}: {used.prompt:,} input tokens, nothing saved"
    share = saved / used.unfolded
    return f"{calls}: saved about {saved:,} of {used.unfolded:,} input tokens ({share:.0%})"


async def run(command: Sequence[str], **given: Any) -> tuple[int, str]:
    """The agent's exit code, and a line on what was saved. `given` are settings."""
    chosen, run_id = settings.load(**given), secrets.token_hex(RUN_ID_BYTES)
    env = dict(os.environ) | {latest.RUN: run_id}
    env.pop("CARRYON_PROXIED", None)
    for name, value in given.items():
        if value is not None:
            env[f"CARRYON_{name.upper()}"] = str(getattr(chosen, name))
    with tempfile.TemporaryDirectory(prefix="carryon-", ignore_cleanup_errors=True) as scratch:
        # It takes the place of an installed plugin, since it has the same name.
        plugin = Path(scratch, "carryon")
        installing.write(plugin, installing.files_of("claude"))
        program = shutil.which(command[0]) or command[0]
        code = await child.run([program, f"--plugin-dir={plugin}", *command[1:]], env)
    return code, _summary(chosen.store, run_id)
