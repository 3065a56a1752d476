"""Run real agents with CarryOn as their plugin and no proxy, against the tests' mock provider.

    python benchmarks/real_plugins [--keep FOLDER] [--proxy] [--timing] [AGENT...]

The agents are found on PATH. Each gets an empty environment and home, in a network
namespace that has only loopback.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[1:1] = [str(ROOT / each) for each in ("tests", "tests/proxy", "benchmarks/real_clients")]

from provider import Provider  # noqa: E402
from servers import CARRYON  # noqa: E402
from setting import PATIENCE, PLUGGED, carryon, furnish  # noqa: E402
from stage import conclude, isolate, report  # noqa: E402
from stories import RULE, CodexStory, PluginStory, PluginVisit, is_for_a_brief  # noqa: E402
from story import PROMPTS  # noqa: E402
from timing import measure  # noqa: E402
from visit import COMMAND, MODELS  # noqa: E402

WINDOW = 200_000
BILLED = ("start", "resume")  # the sessions that are the same behind the proxy


def sessions_of(name: str, is_proxied: bool) -> dict[str, list[str]]:
    sessions = dict(PLUGGED[name].sessions)
    if is_proxied:
        return {each: [*CARRYON, "run", "--proxy", "--", *sessions[each]] for each in BILLED}
    if name == "claude":  # its last session also has the plugin of `carryon run`
        sessions["compacted"] = [*CARRYON, "run", "--", *sessions["resume"]]
    return sessions


def run(name: str, path: str, folder: Path, is_proxied: bool) -> bool:
    agent, sessions, cost = PLUGGED[name], sessions_of(name, is_proxied), 0.0
    with Provider(window=WINDOW) as provider:
        options = furnish(name, path, folder, provider.url)
        story = (CodexStory if name == "codex" else PluginStory)(agent, options["cwd"])
        logo = options["cwd"] / "logo.txt"
        provider.script = story.reply
        version = subprocess.run([name, "--version"], capture_output=True, **options).stdout
        print(f"{name}: {version.strip()}", flush=True)
        carryon(options, "install", name)
        carryon(options, "pin", "--project", RULE)
        for session, command in sessions.items():
            if session == "resume":
                logo.write_text("A blue logo.\n")
                carryon(options, "approve", logo.name)
                logo.write_text("A red logo, put here by someone else.\n")
            story.begin(session)
            whole = [*command, PROMPTS[session]]
            ended = subprocess.run(whole, capture_output=True, timeout=PATIENCE, **options)
            (folder / f"{session}.log").write_text(ended.stdout + ended.stderr)
            story.passed[f"{session} exits with 0"] = ended.returncode == 0
            if session in BILLED:
                cost = sum(seen.bill.cost for seen in provider.seen if seen.bill)
    if name != "codex":
        story.passed["100 steps"] = story.steps >= 100
    if briefs := [
        seen.bill for seen in provider.seen if seen.bill and is_for_a_brief(seen.request)
    ]:
        # The client's fork leaves the newest step out of what it reads from the cache.
        least = min(bill.cached / bill.prompt for bill in briefs)
        share = sum(bill.cached for bill in briefs) / sum(bill.prompt for bill in briefs)
        story.passed[f"{len(briefs)} briefs, {share:.0%} cached (least {least:.0%})"] = (
            share >= 0.95
        )
    story.passed["no request refused"] = not provider.refusals
    report(story, provider, folder)
    print(f"  the first two sessions' input is billed as {cost:,.0f} uncached tokens", flush=True)
    return "folded value recalled" in story.passed and all(story.passed.values())


def visit(path: str, folder: Path) -> bool:
    print("claude, used by a person", flush=True)
    with Provider(window=WINDOW) as provider:
        options = furnish("claude", path, folder, provider.url)
        person = PluginVisit(options["cwd"])
        provider.script = person.reply
        carryon(options, "install", "claude")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([*COMMAND, "--model", MODELS[-1]], **options | pipes) as client:
            person.drive(client, PATIENCE)
    return conclude(person, provider, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"Of {', '.join(PLUGGED)}.")
    parser.add_argument(
        "--keep", type=Path, help="A new folder for checkpoints, requests and logs."
    )
    parser.add_argument("--proxy", action="store_true", help="Go through the proxy, to compare.")
    parser.add_argument("--timing", action="store_true", help="Only time the steps.")
    given = parser.parse_args()
    path, names = os.environ["PATH"], given.agents or list(PLUGGED)
    if missing := [name for name in names if name not in PLUGGED or not shutil.which(name)]:
        parser.error(f"not on PATH or not known: {', '.join(missing)}")
    isolate()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        if given.timing:
            for name in names:
                if name != "codex":  # no hook runs at its steps
                    measure(name, path, folder / name)
            return
        passed = [run(name, path, folder / name, given.proxy) for name in names]
        if "claude" in names and not given.proxy:
            passed.append(visit(path, folder / "visit"))
        sys.exit(not all(passed))


main()
