"""Progress bars and TensorBoard curves. Only the main rank shows or writes anything."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean

import torch
from accelerate import Accelerator
from rich.console import Console
from rich.progress import track

from carryon.train.episode import Episode

GIB = 2**30

log = logging.getLogger(__name__)


def measures(episode: Episode) -> dict[str, float]:
    return {
        "reward": episode.reward,
        "compactions": len(episode.summaries),
        "sampled_tokens": sum(len(segment.sampled) for segment in episode.segments),
        "context_tokens": sum(len(segment.tokens) for segment in episode.segments),
        "summary_tokens": sum(segment.summary for segment in episode.segments),
        "cut_short": episode.ending != "done",
    }


def means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {name: fmean(row[name] for row in rows) for name in rows[0]}


@contextmanager
def metered(name: str) -> Iterator[dict[str, float]]:
    """Gives what a stage took, once it is over: its time, and on a GPU the most memory in use."""
    taken: dict[str, float] = {}
    on_gpu, began = torch.cuda.is_initialized(), time.monotonic()  # type: ignore[no-untyped-call]
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    yield taken
    taken[f"{name}_seconds"] = time.monotonic() - began
    if on_gpu:
        taken[f"{name}_gib"] = torch.cuda.max_memory_allocated() / GIB


class Report:
    def __init__(self, accelerator: Accelerator) -> None:
        self._accelerator, self._errors = accelerator, set[str]()
        accelerator.init_trackers("curves")

    def track(self, label: str, steps: range) -> Iterable[int]:
        console = Console(stderr=True)
        hidden = not (steps and self._accelerator.is_main_process)
        return track(steps, label, console=console, disable=hidden, refresh_per_second=2)

    def log(self, step: int, numbers: dict[str, float]) -> None:
        self._accelerator.log(numbers, step)

    def note_lost(self, episodes: Iterable[Episode]) -> None:
        for episode in episodes:
            if episode.error and episode.error not in self._errors:
                self._errors.add(episode.error)
                log.warning("lost the episode with seed %d: %s", episode.seed, episode.error)

    def close(self) -> None:
        for tracker in self._accelerator.trackers:
            tracker.finish()
