"""The commands that put CarryOn inside an agent."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from carryon.cli.options import AsJson
from carryon.cli.printing import say, say_json, say_table

AGENTS = ("claude", "opencode", "pi", "codex")
Agent = Annotated[
    Literal["claude", "opencode", "pi", "codex"],
    typer.Argument(metavar="AGENT", help=f"One of {', '.join(AGENTS)}."),
]
ForProject = Annotated[
    bool, typer.Option("--project", help="For this folder only. Default: for the user.")
]
ABOUT_CODEX = """\
Start codex, and trust the new hook in /hooks. A plugin can't fold Codex. It gets recall, this
project's rules and stale approvals at the start, and your words after its own compaction.
To fold it, use `carryon run -- codex`."""


def _change(agent: str, project: bool, is_wanted: bool) -> str:
    from carryon.plugins import codex_settings, installing

    folder = Path.cwd() if project else None
    if agent == "codex":
        return "\n".join(codex_settings.apply(folder, is_wanted))
    return installing.install(agent, folder) if is_wanted else installing.uninstall(agent, folder)


def install(agent: Agent, project: ForProject = False) -> None:
    """Put CarryOn inside an agent, as its plugin."""
    say(_change(agent, project, True) or "It is installed already, and nothing was changed.")
    usual = f"Start {agent} as usual. In it, /carryon shows what CarryOn is doing."
    say(ABOUT_CODEX if agent == "codex" else usual)


def uninstall(agent: Agent, project: ForProject = False) -> None:
    """Take CarryOn out of an agent. Stored conversations stay."""
    say(_change(agent, project, False) or "It is not installed there, and nothing was changed.")


def doctor(as_json: AsJson = False) -> None:
    """Say for each agent whether CarryOn is active in this folder, and how to mend it."""
    from carryon.plugins.doctor import examine

    findings = [examine(agent, Path.cwd()) for agent in AGENTS]
    if as_json:
        say_json(findings)
    else:
        rows = [(each.agent, "yes" if each.active else "no", each.advice) for each in findings]
        say_table(("Agent", "Active", "Note"), rows)
    if any(each.is_fault for each in findings):
        raise typer.Exit(1)


def hook(agent: Literal["claude", "opencode", "pi", "codex", "codex-tools"]) -> None:
    """Answer an agent's plugin. The agent starts this itself."""
    from carryon.plugins import hook

    hook.run(agent, sys.stdin.buffer, sys.stdout.buffer)
