"""Run real agents through `carryon run`, against the tests' mock provider.

    python benchmarks/real_clients [--bin FOLDER] [--keep FOLDER] [--visits] [AGENT...]

Each agent gets an empty environment and home, in a network namespace that has only loopback.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2] / "tests"
sys.path += [str(TESTS), str(TESTS / "proxy")]

from agents import ACCOUNT, AGENTS  # noqa: E402
from provider import Provider, Seen  # noqa: E402
from scripted import checkpoint_in  # noqa: E402
from servers import CARRYON  # noqa: E402
from stage import conclude, furnish, isolate, report  # noqa: E402
from story import PROMPTS, Story  # noqa: E402
from visit import COMMAND, MODELS, Visit  # noqa: E402

BUDGET, WINDOW = 12_000, 200_000
PATIENCE = 600  # seconds for one session
SUMMARY = b"shelves so far"  # what the model answers to /compact


def behind_carryon(provider: Provider, command: list[str]) -> list[str]:
    return [*CARRYON, "run", "--upstream", provider.url, "--budget", str(BUDGET), "--", *command]


def is_clients_doing(refused: Seen, earlier: list[Seen]) -> bool:
    """Whether a client broke the rules itself, so that it is refused without CarryOn too.

    Claude Code resends thinking from before its /compact, and opencode changes its tools to plan.
    Gemini CLI looks for loops in a slice of its history, which may end with an unanswered call.
    """
    if refused.target.endswith(":generateContent"):
        return not checkpoint_in(refused.request)
    if "bound to a different conversation" not in refused.refused:
        return False
    if SUMMARY in refused.data and not any(SUMMARY in seen.data for seen in earlier):
        return True
    tools = refused.request.get("tools")
    return all(seen.request.get("tools") != tools for seen in earlier if seen.data)


def visit(model: str, path: str, folder: Path) -> bool:
    options = furnish("claude", path, folder)
    person = Visit(options["cwd"])
    print(f"claude with {model}, used by a person")
    with Provider(person.reply, window=WINDOW) as provider, (folder / "log").open("w") as log:
        command = behind_carryon(provider, [*COMMAND, "--model", model])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
        with subprocess.Popen(command, **pipes, **options) as client:
            person.drive(client, PATIENCE)
    return conclude(person, provider, folder)


def run(name: str, path: str, folder: Path) -> bool:
    agent = AGENTS[name]
    options = furnish(name, path, folder) | {"stdin": subprocess.DEVNULL}
    story = Story(agent, options["cwd"])
    sessions = dict(agent.sessions)
    if "compact" in sessions:
        sessions["compacted"] = sessions["resume"]
    about = subprocess.run(
        [agent.program, "--help" if name == "mini" else "--version"], capture_output=True, **options
    )
    print(f"{name}: {next(line for line in about.stdout.splitlines() if '.' in line)}")
    with Provider(story.reply, window=WINDOW) as provider:
        provider.canned = ACCOUNT
        for session, command in sessions.items():
            story.begin(session)
            whole = behind_carryon(provider, [*command, PROMPTS[session]])
            ended = subprocess.run(whole, capture_output=True, timeout=PATIENCE, **options)
            (folder / f"{session}.log").write_text(ended.stdout + ended.stderr)
            story.passed[f"{session} exits with 0"] = ended.returncode == 0
            print(f"  {session}: {ended.stderr.splitlines()[-1]}", flush=True)
    story.passed["100 steps"] = story.steps >= 100
    story.passed["no request refused"] = not any(
        seen.refused and not is_clients_doing(seen, provider.seen[:at])
        for at, seen in enumerate(provider.seen)
    )
    report(story, provider, folder)
    return "folded value recalled" in story.passed and all(story.passed.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help=f"Of {', '.join(AGENTS)}.")
    parser.add_argument("--bin", type=Path, help="The folder that has the agents. Default: PATH.")
    parser.add_argument(
        "--keep", type=Path, help="A new folder for checkpoints, requests and logs."
    )
    parser.add_argument("--visits", action="store_true", help="Only the interactive sessions.")
    given = parser.parse_args()
    path = f"{given.bin.absolute()}:{os.defpath}" if given.bin else os.environ["PATH"]
    names = given.agents or list(AGENTS)
    installed = [name for name, agent in AGENTS.items() if shutil.which(agent.program, path=path)]
    if missing := [name for name in names if name not in installed]:
        parser.error(f"not installed or not known: {', '.join(missing)}")
    isolate()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (given.keep or Path(scratch)).resolve()
        passed = [] if given.visits else [run(name, path, folder / name) for name in names]
        if "claude" in names:
            passed += [visit(model, path, folder / model) for model in MODELS]
        sys.exit(not all(passed))


main()
