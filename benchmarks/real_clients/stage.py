"""Where a real agent runs, cut off from the network and from any real home, and what is kept of it."""

import json
import os
import socket
import sys
from pathlib import Path
from typing import Any

from agents import AGENTS
from provider import Provider
from story import Story
from visit import Visit


def isolate() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"] and "ISOLATED" not in os.environ:
        unshare = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
        script = 'ip link set lo up && ISOLATED=1 exec "$@"'
        os.execvp("unshare", [*unshare, "sh", "-c", script, "sh", *sys.orig_argv])


def furnish(name: str, path: str, folder: Path) -> dict[str, Any]:
    """Make an agent's folders, and return the options that start it in them."""
    for inner in ("home", "tmp", "shop"):
        (folder / inner).mkdir(parents=True)
    for inner, text in AGENTS[name].files.items():
        (folder / "home" / inner).parent.mkdir(exist_ok=True)
        (folder / "home" / inner).write_text(text)
    env = {"PATH": path, "HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
    env |= {"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy", "PWD": str(folder / "shop")}
    return {"env": AGENTS[name].env | env, "cwd": folder / "shop", "text": True}


def report(story: Story | Visit, provider: Provider, folder: Path) -> None:
    (folder / "checkpoints.txt").write_text("\n\n".join(story.checkpoints))
    (folder / "requests.json").write_text(json.dumps([s.request for s in provider.seen if s.data]))
    bills = [seen.bill for seen in provider.seen if seen.bill]
    cached = sum(bill.cached for bill in bills) / max(sum(bill.prompt for bill in bills), 1)
    print(f"  {len(bills)} calls, {len(story.checkpoints)} folds, {cached:.0%} of input cached")
    for check, passed in story.passed.items():
        print(f"  {'ok    ' if passed else 'FAILED'} {check}")
    for reason in provider.refusals:
        print(f"  refused: {reason}")


def conclude(person: Visit, provider: Provider, folder: Path) -> bool:
    """Print a visit's checks, and say whether it reached its end and passed them all."""
    person.passed["no request refused"] = not provider.refusals
    report(person, provider, folder)
    return "plan mode stays left" in person.passed and all(person.passed.values())
