"""What a task must provide, and how the one that a config names is found."""

import inspect
import pkgutil
import runpy
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, Protocol

from carryon.errors import SettingsError
from carryon.train import config


class Environment(Protocol):
    """One episode. A new one is made for each."""

    def reset(self, seed: int) -> str:
        """The task, which stays in the context. One seed always gives the same task."""

    def step(self, reply: str) -> str | None:
        """What the agent sees next, or None when the episode is over."""

    def reward(self) -> float:
        """The final reward. Also asked for when the turns or the context ran out."""


class Teacher(Environment, Protocol):
    """An environment that can give a warm start."""

    def teach(self, view: str, summarising: bool) -> str:
        """A reply to imitate, or a summary, given the text of the model's context."""


@cache
def _find(factory: str) -> Any:
    source, name = factory.rsplit(":", 1)
    return runpy.run_path(source)[name] if source.endswith(".py") else pkgutil.resolve_name(factory)


def factory_of(settings: config.Environment) -> Callable[[], Any]:
    try:
        factory = _find(settings.factory)
    except Exception as error:  # the user's module can raise anything
        raise SettingsError(
            f"`environment.factory`: can't load {settings.factory}: {error!r}"
        ) from None
    if not callable(factory):
        raise SettingsError(f"`environment.factory`: {settings.factory} can't be called")
    try:
        inspect.signature(factory).bind(**settings.options)
    except TypeError as error:
        raise SettingsError(f"`environment.options`: {error}") from None
    return partial(factory, **settings.options)


@contextmanager
def specimen(settings: config.Environment) -> Iterator[Any]:
    """An environment to look at. It is closed, since making it may have started a container."""
    make = factory_of(settings)
    try:
        made = make()
    except Exception as error:
        raise SettingsError(f"`environment.factory` with its `options` raised {error!r}") from None
    try:
        yield made
    finally:
        with suppress(Exception):  # it may have no `close`, or one that expects a `reset`
            made.close()


def check(settings: config.Config) -> None:
    """Make one environment, and see that it has what the run will ask of it."""
    needs = dict.fromkeys(("reset", "step", "reward"), "environment.factory")
    if settings.warm_start.steps:
        needs["teach"] = "warm_start.steps"
    if settings.model.new:
        needs["words"] = "model.new"
    with specimen(settings.environment) as made:
        for name, key in needs.items():
            if not hasattr(made, name):
                raise SettingsError(f"`{key}` needs an environment with `{name}`")
