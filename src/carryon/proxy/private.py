"""`carryon run`: one agent behind a proxy of its own."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Sequence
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
from carryon.runtime import latest

HOST = "127.0.0.1"
TOKEN_BYTES = 16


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
    command: Sequence[str],
    upstream: str | None,
    shadow: bool,
    resume: Callable[[Context], None] | None,
    warn: Callable[[str], None],
    **given: Any,
) -> tuple[int, str]:
    """The agent's exit code, and a line on what was saved. `given` is for `Context`.

    `resume` chooses the conversation that the agent continues. `warn` is told, before the agent
    starts, of requests that will skip the proxy.
    """
    chosen = settings.load(upstream=upstream, **given)
    # The token keeps this machine's other users away from the archive and the workspace.
    token, run_id = secrets.token_hex(TOKEN_BYTES), secrets.token_hex(TOKEN_BYTES)
    mounts = Mounts(chosen.upstream)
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
        for line in launch.skips:
            warn(line)
        launch.env["CARRYON_PROXIED"] = "1"  # an installed plugin then stands down
        if shadow:  # so that no live conversation gets its entries
            given["store"] = ":memory:"
        else:  # for the agent's own `carryon` commands
            launch.env[latest.RUN] = run_id
            if given.get("store"):
                launch.env["CARRYON_STORE"] = chosen.store
        with Context(**given, recall=chosen.recall or launch.recall, personal=True) as context:
            if resume:
                resume(context)
            proxy = Proxy(context, mounts, Access(HOST, {"": token}), shadow, run_id)
            async with proxy.serving(listener):
                program = shutil.which(launch.program) or launch.program
                code = await child.run([program, *launch.arguments], launch.env)
    return code, summary(proxy.metrics, Path(launch.program).name, shadow)
