"""A training run, from the config to the saved model."""

import time
from contextlib import closing
from importlib import import_module
from pathlib import Path

import msgspec
import torch
import transformers
from accelerate import Accelerator
from accelerate.utils import gather_object
from msgspec import Struct
from msgspec.structs import replace

from carryon.errors import needing
from carryon.train import checkpoints, learner, models, ppo, start
from carryon.train.config import Config
from carryon.train.episode import Episode
from carryon.train.learner import Learner
from carryon.train.report import Report, means, measures, metered
from carryon.train.source import Source, survivors


class Result(Struct):
    before: float | None
    after: float | None
    updates: int
    lost: int
    summaries_before: list[str]
    summaries_after: list[str]
    model: str
    seconds: float
    cpu_seconds: float


class _Run:
    def __init__(self, accelerator: Accelerator, config: Config, report: Report) -> None:
        self._accelerator, self._config, self._report = accelerator, config, report
        settings, self._output = config.ppo, Path(config.output)
        policy, read = (
            models.load_policy(config.model),
            learner.logprobs(config.rollout.temperature),
        )
        self.actor = Learner(accelerator, policy, read, settings.actor_lr, config.optimiser)
        self._critic, self._warmup, self._repeats = None, 0, settings.group
        if settings.ablation != "group_baseline":
            critic = models.Critic(config.model)
            self._critic = Learner(
                accelerator, critic, learner.values, settings.critic_lr, config.optimiser
            )
            self._warmup, self._repeats = settings.critic_warmup, 1
        self.progress = checkpoints.restore(accelerator, self._output) or checkpoints.Progress()
        self._source = Source(accelerator, config, self.actor)

    @property
    def version(self) -> int:
        """How many updates the policy has had."""
        return max(self.progress.rounds - self._warmup, 0)

    def _collect(
        self, config: Config, name: str, count: int, repeats: int = 1
    ) -> tuple[list[Episode], dict[str, float]]:
        """This rank's episodes, and the measures of all ranks'."""
        played = self._source.collect(config, name, count // repeats, repeats, self.version)
        self._report.note_lost(played)
        episodes = survivors(played)
        rows = gather_object([measures(episode) for episode in episodes])
        self.progress.lost += count - len(rows)
        return episodes, means(rows) | {"lost": count - len(rows)}

    def test(self) -> tuple[float | None, list[str]]:
        """The mean reward on episodes that are never trained on, and the first one's summaries."""
        if not self._config.test_episodes:
            return None, []
        episodes, numbers = self._collect(self._config, "test", self._config.test_episodes)
        self._report.log(self.progress.rounds, {"test_reward": numbers["reward"]})
        return numbers["reward"], next((e.summaries for e in episodes if e.summaries), [])

    def learn(self) -> None:
        config, settings, progress = self._config, self._config.ppo, self.progress
        if not progress.rounds:
            progress.before, progress.summaries_before = self.test()
        if settings.ablation == "no_compaction":  # in training only: the tests still compact
            config = replace(config, rollout=replace(config.rollout, compactions=0))
        last = self._warmup + settings.updates
        for n in self._report.track("Learning", range(progress.rounds, last)):
            with metered("sampling") as sampling:
                episodes, numbers = self._collect(
                    config, f"round/{n}", settings.episodes, self._repeats
                )
            actor = self.actor if n >= self._warmup else None
            with metered("learning") as learning:
                losses = ppo.update(actor, self._critic, episodes, settings)
            numbers |= losses | sampling | learning
            self._report.log(n, numbers)
            progress.curve.append(numbers)
            progress.rounds = n + 1
            if progress.rounds % config.checkpoint_every == 0 or progress.rounds == last:
                checkpoints.save(self._accelerator, self._output, progress)

    def close(self) -> None:
        self._source.close()


def train(config: Config, resume: bool = False) -> Result | None:
    """The result, on the main rank. It is also saved, with the learning curve."""
    began, cpu_began, output = time.monotonic(), time.process_time(), Path(config.output)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(config.threads or torch.get_num_threads())
    torch.manual_seed(config.seed)
    with needing("train"):  # without it, Accelerate would write no curves and not say so
        import_module("torch.utils.tensorboard")
    accelerator = Accelerator(log_with="tensorboard", project_dir=output)
    if config.model.path:
        models.check_window(config.model.path, config.rollout.context)
    checkpoints.claim(accelerator, config, resume)
    with closing(Report(accelerator)) as report:
        config = start.prepared(accelerator, config, report)
        torch.manual_seed(config.seed)  # again, since a resumed run skips the start's draws
        with closing(_Run(accelerator, config, report)) as run:
            run.learn()
            weights = run.actor.weights()
            if accelerator.is_main_process:
                models.export(config, weights, output / "model")
            after, summaries = run.test()
    accelerator.end_training()
    if not accelerator.is_main_process:
        return None
    progress = run.progress
    result = Result(
        progress.before, after, run.version, progress.lost, progress.summaries_before, summaries,
        str(output / "model"), time.monotonic() - began, time.process_time() - cpu_began,
    )  # fmt: skip
    saved = msgspec.to_builtins(result) | {"curve": progress.curve}
    (output / "result.json").write_bytes(msgspec.json.encode(saved))
    return result
