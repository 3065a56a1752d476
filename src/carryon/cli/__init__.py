"""The command line: argument parsing and printing only.

Commands import what they need when they run, so that `--help` stays quick.
"""

import logging
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from carryon.cli import evaluating, logs, measuring, plugins, project, proxy, stored, train
from carryon.cli.printing import complain, prefer_utf8
from carryon.errors import CarryOnError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command(context_settings=proxy.RUN_SETTINGS)(proxy.run)
for command in (
    plugins.install,
    plugins.uninstall,
    plugins.doctor,
    proxy.serve,
    measuring.replay,
    measuring.audit,
    measuring.drift,
    logs.handoff,
    project.status,
    stored.show,
    stored.view,
    stored.recall,
    project.pin,
    project.approve,
    project.restore,
    project.strike,
    stored.forget,
    stored.mcp,
):
    app.command()(command)
app.command(hidden=True)(plugins.hook)
app.command("eval")(evaluating.evaluate)
app.command()(evaluating.tune)
app.command()(train.train)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"carryon {version('carryon-runtime')}")
        raise typer.Exit


@app.callback()
def _carryon(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Keep a long-running agent's context small, without losing what it has established."""


def main() -> None:
    logging.basicConfig(format="carryon: %(message)s", level=logging.WARNING)
    prefer_utf8()
    try:
        app(prog_name="carryon")
    except (CarryOnError, OSError) as error:
        complain(error)
        sys.exit(1)
