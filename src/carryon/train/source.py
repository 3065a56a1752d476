"""Where a rank's episodes come from, and how the newest weights get there first."""

import random
from pathlib import Path

from accelerate import Accelerator
from accelerate.utils import gather_object

from carryon.errors import CarryOnError
from carryon.train import models, server
from carryon.train.cluster import Cluster
from carryon.train.config import Config
from carryon.train.episode import Episode
from carryon.train.learner import Learner
from carryon.train.worker import Worker


def task_seeds(seed: int, name: str, count: int) -> list[int]:
    """A batch's seeds follow from its name, so resuming needs no random state.

    Test seeds are odd and all others even, so no test episode's seed is ever trained on.
    """
    drawn = random.Random(f"{seed}/{name}").sample(range(2**30), count)
    return [2 * n + (name == "test") for n in drawn]


def survivors(episodes: list[Episode]) -> list[Episode]:
    """This rank's episodes that were not lost. A batch with none on any rank stops the run."""
    errors = gather_object([episode.error for episode in episodes])
    if all(errors):
        raise CarryOnError(f"every episode of a batch was lost. The first: {errors[0]}")
    return [episode for episode in episodes if not episode.error]


class Source:
    def __init__(self, accelerator: Accelerator, config: Config, actor: Learner) -> None:
        self._accelerator, self._config, self._actor = accelerator, config, actor
        self._has_copy = not config.sampling.server
        self._worker: Worker | Cluster
        if config.sampling.ray_workers:
            self._worker = Cluster(config)
        elif config.sampling.server:
            self._worker = Worker(config, None)
        elif actor.is_sharded:  # ranks sample for different lengths, so they can't share shards
            self._worker = Worker(config, models.load_policy(config.model).to(accelerator.device))
        else:
            self._worker = Worker(config, accelerator.unwrap_model(actor.model))
            self._has_copy = False

    def _publish(self, version: int) -> None:
        config = self._config
        if config.sampling.server:
            weights, folder = self._actor.weights(), Path(config.output) / "served"
            if self._accelerator.is_main_process:
                models.export(config, weights, folder)
                server.publish(config.sampling, folder, version)
            self._accelerator.wait_for_everyone()
        self._worker.load(self._actor.weights() if self._has_copy else {}, version)

    def collect(
        self, config: Config, name: str, tasks: int, repeats: int, version: int
    ) -> list[Episode]:
        """This rank's share of a batch. A task's repeats stay on one rank, to be compared."""
        if self._worker.version != version:
            self._publish(version)
        rank, ranks = self._accelerator.process_index, self._accelerator.num_processes
        seeds = task_seeds(config.seed, name, tasks)[rank::ranks] * repeats
        [seed] = task_seeds(config.seed, f"{name}/sampling/{rank}", 1)
        episodes = self._worker.collect(config, seeds, seed)
        if stale := {episode.version for episode in episodes} - {version}:
            raise CarryOnError(f"episodes came from weights of version {min(stale)}, not {version}")
        return episodes

    def close(self) -> None:
        if isinstance(self._worker, Cluster):
            self._worker.close()
