"""The commands that put the proxy in front of agents."""

import logging
import shutil
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Any

import typer

from carryon.cli.options import Budget, StorePath, Workspace
from carryon.cli.printing import complain, moment
from carryon.errors import CarryOnError
from carryon.settings import describe

if TYPE_CHECKING:
    from carryon.context import Context

Upstream = Annotated[str | None, typer.Option(help=describe("upstream"))]
Model = Annotated[str | None, typer.Option(help=describe("model"))]
Window = Annotated[int | None, typer.Option(help=describe("window"))]
Shadow = Annotated[
    bool, typer.Option("--shadow", help="Measure what would be saved, and change no request.")
]
NOT_FOUND, NOT_RUNNABLE = 127, 126  # as in a shell
# The agent's own flags are not CarryOn's, with or without `--` before them.
RUN_SETTINGS = {"allow_interspersed_args": False}


def serve(
    host: Annotated[
        str, typer.Option(help="Any but a loopback address needs access tokens.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 8787,
    upstream: Upstream = None,
    budget: Budget = None,
    store: StorePath = None,
    workspace: Workspace = None,
    model: Model = None,
    window: Window = None,
    shadow: Shadow = False,
) -> None:
    """Run the proxy as a service."""
    import asyncio

    from carryon.proxy import service

    logging.getLogger("carryon").setLevel(logging.INFO)
    asyncio.run(
        service.serve(
            host, port, upstream, shadow, lambda url: complain(f"listening on {url}"),
            budget=budget, store=store, workspace=workspace, model=model, window=window,
        )
    )  # fmt: skip


class _Held(logging.Handler):
    """Keeps warnings until the agent gives the terminal back."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        self.lines[self.format(record)] = None


def _resume(context: Context) -> None:
    from carryon import logs
    from carryon.runtime import latest
    from carryon.store.store import Store

    workspace, store = context.settings.workspace, Store(context.settings.store)
    with closing(store.database):
        own = (
            each for each in latest.in_workspace(store, workspace) if not (each.caller or each.name)
        )
        stored = next(own, None)
    if log := latest.newer_log(workspace, stored):
        found = context.resume(logs.read(log).messages)
        complain(f"continuing the conversation in {log}: {found.title}")
    elif stored:
        context.resume(stored.id)
        complain(f"continuing {stored.id} of {moment(stored.updated)}: {stored.title}")
    else:
        raise CarryOnError(f"there is no conversation in {workspace} to continue")


def _takes_plugin(command: list[str], **given: Any) -> bool:
    from carryon import settings
    from carryon.plugins import launching

    chosen = settings.load(**given)
    if chosen.upstream or not launching.is_claude(command):
        return False
    if reason := launching.obstacle(command, chosen.store):
        complain(f"using the proxy, and not the plugin, since {reason}")
    return not reason


def run(
    command: Annotated[
        list[str], typer.Argument(metavar="-- AGENT [ARGUMENT]...", help="The agent's command.")
    ],
    upstream: Upstream = None,
    budget: Budget = None,
    store: StorePath = None,
    workspace: Annotated[
        str, typer.Option(help=describe("workspace"), envvar="CARRYON_WORKSPACE")
    ] = ".",
    model: Model = None,
    window: Window = None,
    shadow: Shadow = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--continue", help="Go on from this folder's last conversation, with any agent."
        ),
    ] = False,
    proxy: Annotated[
        bool, typer.Option("--proxy", help="Use the proxy for Claude Code too, not its plugin.")
    ] = False,
) -> None:
    """Start an unmodified agent with CarryOn: Claude Code with its plugin, others behind a proxy."""
    import asyncio

    from carryon.plugins import launching
    from carryon.proxy import child, private

    if resume and shadow:
        raise CarryOnError("--shadow changes no request, so it can't --continue")
    if not shutil.which(command[0]):
        complain(f"there is no program {command[0]} to run")
        raise typer.Exit(NOT_FOUND)
    given = {
        "budget": budget, "store": store, "workspace": workspace, "model": model, "window": window,
    }  # fmt: skip
    if not (proxy or shadow or resume) and _takes_plugin(command, upstream=upstream, **given):
        running = launching.run(command, **given)
    else:
        running = private.run(
            command, upstream, shadow, _resume if resume else None, complain, **given
        )
    logging.getLogger().handlers = [held := _Held()]
    try:
        code, saved = asyncio.run(running)
    except OSError as error:
        code, saved = NOT_RUNNABLE, f"can't run {command[0]}: {error.strerror}"
    for line in (*held.lines, saved):
        complain(line)
    child.exit_like(code)
