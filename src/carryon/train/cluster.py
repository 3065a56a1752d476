"""Rollout workers on a Ray cluster that is already running."""

from collections.abc import Sequence
from typing import Any

from carryon.errors import CarryOnError, needing, require_python_314
from carryon.train import models
from carryon.train.config import Config
from carryon.train.episode import Episode
from carryon.train.worker import Worker


class _Remote:
    def __init__(self, config: Config) -> None:
        device = "cuda" if config.sampling.ray_gpus else "cpu"
        model = None if config.sampling.server else models.load_policy(config.model).to(device)
        self._worker = Worker(config, model)

    def collect(
        self, config: Config, seeds: Sequence[int], seed: int, version: int, stored: list[Any]
    ) -> list[Episode]:
        """Every call names its weights, so a worker that Ray has restarted catches up."""
        import ray

        if self._worker.version != version:
            self._worker.load(ray.get(stored[0]), version)
        return self._worker.collect(config, seeds, seed)


class Cluster:
    """Stands in for one `Worker`."""

    def __init__(self, config: Config) -> None:
        settings = config.sampling
        require_python_314("`sampling.ray_workers`", "Ray")
        with needing("train"):
            import ray

        self._ray: Any = ray
        try:
            self._ray.init(settings.ray_address, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise CarryOnError(f"`sampling.ray_address`: {error}") from None
        remote = self._ray.remote(
            num_cpus=1, num_gpus=settings.ray_gpus, max_restarts=-1, max_task_retries=2
        )(_Remote)
        self.workers = [remote.remote(config) for _ in range(settings.ray_workers)]
        self.version = -1

    def load(self, weights: models.Weights, version: int) -> None:
        on_cpu = {name: tensor.cpu() for name, tensor in weights.items()}
        self._stored, self.version = self._ray.put(on_cpu), version

    def collect(self, config: Config, seeds: Sequence[int], seed: int) -> list[Episode]:
        count = len(self.workers)
        # Inside a list, a reference is not fetched until the worker asks for it.
        calls = [
            worker.collect.remote(config, seeds[n::count], seed + n, self.version, [self._stored])
            for n, worker in enumerate(self.workers)
        ]
        try:
            return [episode for share in self._ray.get(calls) for episode in share]
        except self._ray.exceptions.RayError as error:
            raise CarryOnError(f"a rollout worker failed: {error}") from None

    def close(self) -> None:
        self._ray.shutdown()
