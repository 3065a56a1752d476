"""The model that reinforcement learning starts from: given or new, then taught by imitation."""

import random
import shutil
from pathlib import Path

import torch
from accelerate import Accelerator
from msgspec.structs import replace

from carryon.train import learner, models, rollout
from carryon.train.config import Config
from carryon.train.ppo import row_of
from carryon.train.report import Report
from carryon.train.source import survivors, task_seeds
from carryon.train.template import Template


def _imitate(accelerator: Accelerator, config: Config, report: Report) -> models.Weights:
    settings, rank, ranks = config.warm_start, accelerator.process_index, accelerator.num_processes
    template = Template(models.load_tokenizer(config.model.path), config.rollout.system)
    seeds, size = task_seeds(config.seed, "teacher", settings.episodes), config.ppo.episodes
    own = seeds[rank::ranks]
    played = [
        episode
        for start in report.track("Teacher's episodes", range(0, len(own), size))
        for episode in rollout.collect(config, template, None, own[start : start + size], 0)
    ]
    report.note_lost(played)
    rows = [row_of(segment) for episode in survivors(played) for segment in episode.segments]
    policy = models.load_policy(config.model)
    pupil = learner.Learner(accelerator, policy, learner.logprobs(1), settings.lr, config.optimiser)
    draw = random.Random(f"{config.seed}/{rank}")
    for step in report.track("Warm start", range(settings.steps)):
        for group in pupil.optimiser.param_groups:  # a rate that ends at 0 leaves less noise behind
            group["lr"] = settings.lr * min(1, 2 * (1 - step / settings.steps))
        batch = draw.sample(rows, min(len(rows), -(-settings.batch // ranks)))
        report.log(step, {"warm_start_loss": pupil.step(pupil.backward(batch, torch.neg))})
    return pupil.weights()


def prepared(accelerator: Accelerator, config: Config, report: Report) -> Config:
    """The config, with `model.path` naming the model to start from."""

    def at(folder: Path) -> Config:
        return replace(config, model=replace(config.model, path=str(folder.resolve()), new=None))

    if not (config.model.new or config.warm_start.steps):
        return config
    folder = Path(config.output) / "start"
    partial, is_done = folder.with_suffix(".partial"), folder.exists()
    accelerator.wait_for_everyone()
    if is_done:
        return at(folder)
    # Loaded weights stay mapped to their file, which Windows then refuses to replace.
    untaught = folder.with_suffix(".untaught") if config.warm_start.steps else partial
    if shape := config.model.new:
        if accelerator.is_main_process:
            models.create(config, shape, untaught)
        accelerator.wait_for_everyone()
        config = at(untaught)
    if config.warm_start.steps:
        weights = _imitate(accelerator, config, report)
        accelerator.free_memory()
        if accelerator.is_main_process:
            models.export(config, weights, partial)
    if accelerator.is_main_process:
        partial.rename(folder)
        shutil.rmtree(untaught, ignore_errors=True)
    accelerator.wait_for_everyone()
    return at(folder)
