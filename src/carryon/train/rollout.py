"""Play many episodes in step, so that their samples are batched and their environments overlap."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from carryon.train.config import Config
from carryon.train.environment import Teacher, factory_of
from carryon.train.episode import Episode, Play, Request, Sample, play
from carryon.train.template import Template

type Sampler = Callable[[Sequence[Request]], list[Sample]]


class _Player:
    """An episode with its environment. `waiting` is for a sample, an observation or nothing."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.waiting: Request | str | None = None
        self.moves: Play

    def reset(self, make: Callable[[], Teacher]) -> str:
        self.environment = make()
        if not isinstance(task := self.environment.reset(self.episode.seed), str):
            raise TypeError(f"reset returned {type(task).__name__}, not text")
        return task

    def step(self) -> str | None:
        if not isinstance(seen := self.environment.step(str(self.waiting)), str | None):
            raise TypeError(f"step returned {type(seen).__name__}, not text or None")
        return seen

    def reward(self) -> float:
        if not math.isfinite(reward := float(self.environment.reward())):
            raise ValueError(f"the reward is {reward}")
        return reward

    def close(self) -> None:
        if close := getattr(getattr(self, "environment", None), "close", None):
            close()

    def advance(self, answer: Sample | str | None) -> None:
        try:
            self.waiting = self.moves.send(answer)
        except StopIteration:
            self.waiting = None


def _settle(future: Future[Any], call: Callable[[], Any]) -> None:
    try:
        future.set_result(call())
    except (Exception, SystemExit) as error:
        future.set_exception(error)


def _each(
    players: Sequence[_Player], call: Callable[[_Player], Any], timeout: float
) -> list[tuple[_Player, Any]]:
    """The results of the calls that returned in time. The other episodes are lost."""
    futures: list[Future[Any]] = [Future() for _ in players]
    for player, future in zip(players, futures, strict=True):
        job = partial(_settle, future, partial(call, player))
        if timeout:  # not a pool, whose hung threads would keep the process from ending
            threading.Thread(target=job, daemon=True).start()
        else:
            job()
    wait(futures, timeout)
    results = []
    for player, future in zip(players, futures, strict=True):
        error = future.exception() if future.done() else TimeoutError(f"no answer in {timeout:g} s")
        if error is None:
            results.append((player, future.result()))
        else:
            player.episode.error, player.waiting = player.episode.error or repr(error), None
    return results


def _taught(player: _Player, template: Template) -> Sample:
    request = player.waiting
    assert isinstance(request, Request)
    text = player.environment.teach(template.decode(request.tokens), request.summarising)
    tokens = [*template.encode(text), template.stop][: request.limit]
    return Sample(tokens, [0.0] * len(tokens))


def collect(
    config: Config, template: Template, sampler: Sampler | None, seeds: Sequence[int], version: int
) -> list[Episode]:
    """One episode for each seed, lost ones included. With no sampler, the teacher plays."""
    each = partial(_each, timeout=config.environment.timeout)
    make = factory_of(config.environment)
    players = [_Player(Episode(seed, version)) for seed in seeds]

    def waiting_for(kind: type) -> list[_Player]:
        return [player for player in players if isinstance(player.waiting, kind)]

    try:
        for player, task in each(players, lambda player: player.reset(make)):
            player.moves = play(player.episode, task, template, config.rollout)
            player.advance(None)
        while asking := waiting_for(Request):
            if sampler:
                requests = [p.waiting for p in asking if isinstance(p.waiting, Request)]
                samples = list(zip(asking, sampler(requests), strict=True))
            else:
                samples = each(asking, lambda player: _taught(player, template))
            for player, sample in samples:
                player.advance(sample)
            for player, seen in each(waiting_for(str), _Player.step):
                player.advance(seen)
        for player, reward in each([p for p in players if not p.episode.error], _Player.reward):
            player.episode.reward = reward
    finally:
        each(players, _Player.close)
    return [player.episode for player in players]
