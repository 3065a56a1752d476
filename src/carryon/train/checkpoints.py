"""A run's folder. A checkpoint gets its name only when it is whole, and only then is the last removed."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from accelerate import Accelerator
from msgspec import Struct

from carryon.errors import CarryOnError, SettingsError
from carryon.train.config import Config

# What a resumed run may change: how long it runs, and where.
FREE = (
    *("output", "threads", "checkpoint_every", "ppo.updates", "sampling"),
    *("optimiser.pass_tokens", "optimiser.recompute"),
)


class Progress(Struct):
    rounds: int = 0  # batches learned from, the critic's warm-up included
    lost: int = 0
    before: float | None = None
    summaries_before: list[str] = []
    curve: list[dict[str, float]] = []


def _changed(old: Any, new: Any, key: str = "") -> Iterator[str]:
    if key in FREE or old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changed(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
    else:
        yield key


def claim(accelerator: Accelerator, config: Config, resume: bool) -> None:
    """Make the output folder this run's, or see that it is."""
    folder, encoded = Path(config.output), msgspec.json.encode(config)
    record = folder / "config.json"
    try:
        if resume and record.exists():
            old, new = msgspec.json.decode(record.read_bytes()), msgspec.json.decode(encoded)
            if key := next(_changed(old, new), None):
                raise SettingsError(f"`{key}` is not what it was in {record}")
        elif folder.exists() and any(folder.iterdir()):
            advice = "pass --resume, or choose" if record.exists() else "choose"
            raise SettingsError(f"`output`: {folder} is not empty: {advice} another folder")
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            folder.mkdir(parents=True, exist_ok=True)
            record.write_bytes(msgspec.json.format(encoded))
    except (OSError, msgspec.DecodeError) as error:
        raise SettingsError(f"`output`: {error}") from None


def _whole(output: Path) -> list[Path]:
    return sorted(output.glob("checkpoint-[0-9]*"))


def _leave_out_frozen(models: list[Any], states: list[dict[str, Any]], folder: str) -> None:
    """With LoRA, nearly all of both models is still what `model.path` holds."""
    for model, state in zip(models, states, strict=False):  # FSDP saves its shards itself
        for name, parameter in model.named_parameters(remove_duplicate=False):
            if not parameter.requires_grad:
                state.pop(name, None)


def save(accelerator: Accelerator, output: Path, progress: Progress) -> None:
    partial = output / "checkpoint-partial"
    with accelerator.register_save_state_pre_hook(_leave_out_frozen):
        accelerator.save_state(str(partial), safe_serialization=False)  # which keeps tied weights
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        (partial / "progress.json").write_bytes(msgspec.json.encode(progress))
        partial.rename(output / f"checkpoint-{progress.rounds:08d}")
        for old in _whole(output)[:-1]:
            shutil.rmtree(old)
    accelerator.wait_for_everyone()


def restore(accelerator: Accelerator, output: Path) -> Progress | None:
    if not (whole := _whole(output)):
        return None
    try:
        accelerator.load_state(str(whole[-1]), strict=False)
        return msgspec.json.decode((whole[-1] / "progress.json").read_bytes(), type=Progress)
    except Exception as error:  # each of its formats has errors of its own
        raise CarryOnError(f"{whole[-1]} can't be loaded: {error}") from error
