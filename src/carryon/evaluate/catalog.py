"""Tasks and models by name."""

from collections.abc import Mapping
from typing import Any

from inspect_ai import Task

# Inspect has no public way to load a task by each kind of name that `inspect eval` takes.
from inspect_ai._eval.loader import load_tasks
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, Model, get_model

from carryon.core.messages import digest
from carryon.errors import CarryOnError, SettingsError
from carryon.evaluate import browsecomp, seeded

SEEDS = 5


def _load(name: str, samples: int | None, arguments: Mapping[str, Any]) -> list[Task]:
    if name in seeded.OURS:
        return [seeded.seeded(name, samples or SEEDS, **arguments)]
    if name == browsecomp.NAME:
        return [browsecomp.browsecomp_plus(**arguments)]
    return load_tasks([name], dict(arguments))


def _fixed_order(sample: Sample) -> bytes:
    texts = [sample.input] if isinstance(sample.input, str) else [m.text for m in sample.input]
    return digest(str(sample.id), *texts)


def tasks(name: str, samples: int | None, arguments: Mapping[str, Any]) -> list[Task]:
    try:
        found = _load(name, samples, arguments)
    except CarryOnError:
        raise
    except Exception as error:  # a task's own code may raise anything
        raise SettingsError(f"task {name}: {error}") from error
    if not found:
        ours = ", ".join([*seeded.OURS, browsecomp.NAME])
        raise SettingsError(f"there is no task {name}. Name an Inspect task, or one of: {ours}")
    for task in found:
        if task.dataset.shuffled:  # perhaps with no seed, and a resumed run needs the same samples
            task.dataset.sort(key=_fixed_order)
        task.dataset = task.dataset[:samples]
        for number, sample in enumerate(task.dataset, 1):
            sample.id = number if sample.id is None else sample.id
        sandboxes = (task.sandbox, *(sample.sandbox for sample in task.dataset))
        if any(sandbox and sandbox.type == "local" for sandbox in sandboxes):
            raise SettingsError(
                f"task {task.name} would run the model's commands on this machine: its sandbox is "
                "`local`. Give it a real one, such as Docker"
            )
        if not task.scorer:
            raise SettingsError(f"task {task.name} has no scorer")
    return found


def model(name: str, url: str | None, arguments: Mapping[str, Any]) -> Model:
    """`arguments` hold both settings for generation and the provider's own."""
    config = {key: value for key, value in arguments.items() if key in GenerateConfig.model_fields}
    own = {key: value for key, value in arguments.items() if key not in config}
    try:
        full = f"{name}/{name}" if name == seeded.SCRIPTED else name
        return get_model(full, base_url=url, config=GenerateConfig(**config), memoize=False, **own)
    except Exception as error:  # each provider has errors of its own
        raise SettingsError(f"agent {name}: {error}") from error
