"""`carryon run`: one agent behind a proxy of its own."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from carryon import settings
from carryon.context import Context
from carryon.core.text import counted
from carryon.proxy import child, clients
from carryon.proxy.access import Access
from carryon.proxy.clients.launch import Launch
from carryon.proxy.metrics import Metrics
from carryon.proxy.routes import Mounts
from carryon.proxy.server import Proxy, bind

HOST = "127.0.0.1"


def summary(metrics: Metrics, program: str, shadow: bool) -> str:
    calls, folds = metrics.total("views"), metrics.total("folds")
    if not calls:
        if requests := metrics.total("responses") + metrics.total("unreachable"):
            return f"{program} made {counted(requests, 'request')}, but no model answered a history"
        return f"{program} never used the proxy"
    full, view = (metrics.total("estimated_tokens", of=of) for of in ("full", "view"))
    counts = f"{counted(calls, 'call')}, {counted(folds, 'fold')}"
    if view >= full:
        return f"{counts}: about {view:,} input tokens, nothing saved"
    verb = "would have saved" if shadow else "saved"
    return (
        f"{counts}: {verb} about {full - view:,} of {full:,} input tokens ({1 - view / full:.0%})"
    )


async def run(
    command: Sequence[str], upstream: str | None, shadow: bool, **given: Any
) -> tuple[int, str]:
    """The agent's exit code, and a line on what was saved. `given` is for `Context`."""
    chosen = settings.load(upstream=upstream, **given)
    # The token keeps this machine's other users away from the archive and the workspace.
    token, mounts = secrets.token_hex(16), Mounts(chosen.upstream)
    with (
        bind(HOST, 0) as listener,
        # Windows can't delete a file that one of the agent's own children still has open.
        tempfile.TemporaryDirectory(prefix="carryon-", ignore_cleanup_errors=True) as scratch,
    ):
        launch = Launch(
            program=command[0],
            arguments=list(command[1:]),
            env=dict(os.environ),
            address=f"http://{HOST}:{listener.getsockname()[1]}/t/{token}",
            mounts=mounts,
            scratch=Path(scratch),
            offers_recall=not shadow,
        )
        clients.point(launch)
        if shadow:  # so that no live conversation gets its entries
            given["store"] = ":memory:"
        elif given.get("store"):  # for the agent's own `carryon` commands
            launch.env["CARRYON_STORE"] = chosen.store
        with Context(**given, recall=chosen.recall or launch.recall) as context:
            proxy = Proxy(context, mounts, Access(HOST, {"": token}), shadow)
            async with proxy.serving(listener):
                program = shutil.which(launch.program) or launch.program
                code = await child.run([program, *launch.arguments], launch.env)
    return code, summary(proxy.metrics, Path(launch.program).name, shadow)
