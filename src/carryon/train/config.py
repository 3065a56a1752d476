"""A training run's settings. The defaults are CompactionRL's, where it published them."""

import tomllib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, field
from msgspec.structs import replace

from carryon.core import summaries
from carryon.errors import SettingsError

Count = Annotated[int, Meta(ge=0)]
Size = Annotated[int, Meta(ge=1)]
Amount = Annotated[float, Meta(ge=0, le=1e6)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Beta = Annotated[float, Meta(ge=0, lt=1)]
Ablation = Literal[
    "none",
    "no_summary_loss",
    "no_cross_segment",
    "per_segment_loss",
    "no_compaction",
    "group_baseline",
]


class _Table(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Shape(_Table, frozen=True):
    layers: Size = 2
    width: Size = 64
    heads: Size = 4


class Model(_Table, frozen=True):
    path: str = ""
    new: Shape | None = None
    lora_rank: Count = 0
    dtype: Literal["float32", "bfloat16"] = "float32"


class Environment(_Table, frozen=True):
    factory: Annotated[str, Meta(pattern=r"^.+:\w+$")]
    options: dict[str, Any] = {}
    timeout: Amount = 600


def _baseline_prompt() -> str:
    return (files("carryon.fold") / "model/prompts/summary.md").read_text(encoding="utf-8").strip()


class Rollout(_Table, frozen=True):
    context: Size = summaries.CONTEXT
    threshold: Size = summaries.THRESHOLD
    keep: Size = summaries.KEPT_STEPS
    compactions: Count = 3
    turns: Size = 250
    reply_tokens: Size = 2_048
    summary_tokens: Size = 4_096
    observation_tokens: Size = 4_096
    temperature: Positive = 1.0
    system: str = ""
    summary_prompt: str = field(default_factory=_baseline_prompt)
    summary_header: str = summaries.HEADER


class Sampling(_Table, frozen=True):
    batch: Size = 64
    server: Annotated[str, Meta(pattern=r"^(https?://.+)?$")] = ""
    server_timeout: Positive = 1_800
    ray_workers: Count = 0
    ray_address: Annotated[str, Meta(min_length=1)] = "auto"
    ray_gpus: Amount = 0


class WarmStart(_Table, frozen=True):
    steps: Count = 0
    episodes: Size = 1_000
    batch: Size = 64
    lr: Positive = 1e-5


class PPO(_Table, frozen=True):
    updates: Count = 100
    episodes: Size = 64
    gamma: Annotated[float, Meta(gt=0, le=1)] = 1.0
    alpha: Annotated[float, Meta(ge=1)] = 1.5
    clip: Positive = 0.2
    value_clip: Positive = 0.2
    actor_lr: Positive = 2e-6
    critic_lr: Positive = 3e-6
    critic_warmup: Count = 50
    actor_steps: Size = 1
    critic_steps: Size = 2
    ablation: Ablation = "none"
    group: Annotated[int, Meta(ge=2)] = 4


class Optimiser(_Table, frozen=True):
    betas: tuple[Beta, Beta] = (0.9, 0.98)
    weight_decay: Amount = 0.1
    max_gradient_norm: Positive = 1.0
    pass_tokens: Size = 8_192
    recompute: bool = True


class Config(_Table, frozen=True):
    model: Model
    environment: Environment
    output: str = ""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    threads: Count = 0
    test_episodes: Count = 256
    checkpoint_every: Size = 10
    rollout: Rollout = field(default_factory=Rollout)
    sampling: Sampling = field(default_factory=Sampling)
    warm_start: WarmStart = field(default_factory=WarmStart)
    ppo: PPO = field(default_factory=PPO)
    optimiser: Optimiser = field(default_factory=Optimiser)


def _conflicts(config: Config) -> Iterator[str]:
    model, rollout, ppo = config.model, config.rollout, config.ppo
    if bool(model.path) == bool(model.new):
        yield "set one of `model.path` and `model.new`"
    if model.new and model.new.width % (2 * model.new.heads):
        yield "`model.new.width` must be a multiple of twice `model.new.heads`"
    if model.dtype == "bfloat16" and not model.lora_rank:
        yield (
            "a `model.dtype` of bfloat16 would round the updates away. Set `model.lora_rank`, "
            "or keep float32 and start with `accelerate launch --mixed_precision bf16`"
        )
    if rollout.threshold >= rollout.context:
        yield "`rollout.threshold` must be less than `rollout.context`"
    if rollout.summary_tokens >= rollout.threshold:
        yield "`rollout.summary_tokens` must be less than `rollout.threshold`"
    if ppo.ablation == "group_baseline" and ppo.episodes % ppo.group:
        yield "`ppo.episodes` must be a multiple of `ppo.group`"


def _override(values: dict[str, Any], change: str) -> None:
    key, equals, text = change.partition("=")
    if not equals:
        raise SettingsError(f"--set {change}: expected KEY=VALUE")
    *tables, name = key.strip().split(".")
    for table in tables:
        values = values.setdefault(table, {})
        if not isinstance(values, dict):
            raise SettingsError(f"--set {change}: `{table}` is not a table")
    try:
        values[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # a string whose quotes the shell took
        values[name] = text


def load(path: Path, changes: Sequence[str] = (), **given: Any) -> Config:
    """The file, then `changes` such as `ppo.updates=5`, then the top-level keys that are given."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for change in changes:
            _override(values, change)
        values |= {key: value for key, value in given.items() if value is not None}
        config = msgspec.convert(values, Config)
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise SettingsError(f"{path}: {str(error).replace('`$.', '`')}") from None
    if conflict := next(_conflicts(config), None):
        raise SettingsError(f"{path}: {conflict}")
    environment = config.environment
    source, name = environment.factory.rsplit(":", 1)
    if source.endswith(".py"):
        environment = replace(environment, factory=f"{(path.parent / source).resolve()}:{name}")
    output = config.output or f"runs/{path.stem}-{config.seed}"
    return replace(config, environment=environment, output=output)
