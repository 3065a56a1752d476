"""What a plugin adds to a step: the time from one reply to the next request, with it and without."""

import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from provider import Provider, Reply
from scripted import filler
from setting import PATIENCE, PLUGGED, carryon, furnish

STEPS, WORDS = 100, 300  # each step reads a new file of this length
MILLISECONDS = 1_000


def _gaps(name: str, path: str, folder: Path, is_plugged: bool) -> tuple[list[float], list[float]]:
    """In milliseconds: those of ordinary steps, and those that held a fold."""
    agent, ordinary, folding = PLUGGED[name], [], []
    arrivals: list[tuple[float, int]] = []  # with the number of messages

    def reply(format: str, request: dict[str, Any]) -> Reply:
        if not request.get("tools"):
            return Reply("Kettle shop")  # a title
        count = len(request["messages"])
        if arrivals:
            answered, before = arrivals[-1]
            gap = (provider.arrived - answered) * MILLISECONDS
            (folding if count < before else ordinary).append(gap)
        arrivals.append((time.perf_counter(), count))
        if len(arrivals) > STEPS:
            return Reply("All are read.")
        return Reply("", (agent.read(options["cwd"] / f"part{len(arrivals)}.txt"),))

    with _Timed(reply, keep=False) as provider:
        options = furnish(name, path, folder, provider.url)
        for part in range(1, STEPS + 1):
            (options["cwd"] / f"part{part}.txt").write_text(filler(WORDS, part))
        if is_plugged:
            carryon(options, "install", name)
        command = [*agent.sessions["start"], "Read the parts."]
        subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE, **options)
    return ordinary, folding


class _Timed(Provider):
    """It notes a request before checking it, so that the mock's own work is not counted."""

    arrived = 0.0

    async def _handle(self, http: Any) -> Any:
        self.arrived = time.perf_counter()
        return await super()._handle(http)


def measure(name: str, path: str, folder: Path) -> None:
    bare, _ = _gaps(name, path, folder / "bare", is_plugged=False)
    plugged, folds = _gaps(name, path, folder / "plugged", is_plugged=True)
    print(
        f"{name}: a step takes {statistics.median(bare):.0f} ms without CarryOn and "
        f"{statistics.median(plugged):.0f} ms with it; the {len(folds)} with a fold take "
        f"{statistics.median(folds):.0f} ms, and {max(folds):.0f} ms at most",
        flush=True,
    )
