"""Score a run's model behind a chat server, on the test episodes that training scored.

pip install "transformers[serving]"
python examples/train/serve.py runs/tiny-0 [EPISODES]
"""

import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryFile

import msgspec
import openai

from carryon import wire
from carryon.core import summaries
from carryon.fold.model import inputs
from carryon.measure import strategies
from carryon.train import config, environment
from carryon.train.source import task_seeds
from carryon.wire.history import History

HOST = "127.0.0.1"


@contextmanager
def served(folder: Path):
    """A function that sends a Chat Completions request to the model in this folder."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", folder]
    command += ["--host", HOST, "--port", str(port), "--default-seed", "0"]
    client = openai.OpenAI(base_url=f"http://{HOST}:{port}/v1", api_key="none", max_retries=0)
    with (
        TemporaryFile() as log,
        subprocess.Popen(command, stdout=log, stderr=log) as server,
        client,
    ):
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    log.seek(0)
                    sys.exit(f"The server did not start:\n{log.read().decode()}")
                time.sleep(0.5)
            yield lambda request: client.chat.completions.create(model=str(folder), **request)
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def as_text(send, request):
    """Ask for the summary as the strategy `summary` does: the steps as text, in a call of its own."""
    *view, instruction = request["messages"]
    history = History("")
    history.update(view)
    prompt = {"role": "system", "content": instruction["content"]}
    steps = {"role": "user", "content": inputs.steps_within(history.steps, summaries.CONTEXT)}
    return send(request | {"messages": [prompt, steps]})


def play(settings: config.Config, seed: int, send, strategy: strategies.Strategy) -> float:
    rollout = settings.rollout
    sampling = {"max_tokens": rollout.reply_tokens, "temperature": rollout.temperature}
    history = [{"role": "system", "content": rollout.system}] if rollout.system else []
    with environment.specimen(settings.environment) as task, closing(strategy):
        seen = task.reset(seed)
        for _ in range(rollout.turns):
            history.append({"role": "user", "content": seen})
            response = send({"messages": strategy.view(history), **sampling})
            strategy.answered(wire.usage_of(response))
            reply = response.choices[0].message.content or ""
            history.append({"role": "assistant", "content": reply})
            if (seen := task.step(reply)) is None:
                break
        return task.reward()


def score(settings: config.Config, seeds: list[int], folder: Path, send, summarise) -> float:
    make = partial(strategies.make, "compactionrl", trained=folder, model=summarise)
    return fmean(play(settings, seed, send, make()) for seed in seeds)


def main(run: Path, episodes: int | None) -> None:
    settings = msgspec.json.decode((run / "config.json").read_bytes(), type=config.Config)
    seeds = task_seeds(settings.seed, "test", settings.test_episodes)[:episodes]
    for name in ("start", "model"):
        if not (folder := (run / name).resolve()).exists():
            continue
        with served(folder) as send:
            ways = {"in its context": send}
            if name == "model":
                ways["as text, in a call of its own"] = partial(as_text, send)
            for way, summarise in ways.items():
                found = score(settings, seeds, folder, send, summarise)
                print(f"{run / name}, summarising {way}: {found:.3f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else None)
