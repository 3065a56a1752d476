"""A private copy of a client's history, kept up to date at the cost of what changed in it."""

import json
from collections.abc import Sequence
from copy import deepcopy
from itertools import chain, compress, count
from operator import ne
from typing import Any

import msgspec

from carryon import wire
from carryon.calls.grouping import steps_after
from carryon.core.messages import Json, Message
from carryon.core.steps import Step
from carryon.errors import HistoryError
from carryon.wire import foreign
from carryon.wire.images import Lifted


def _dump(value: Any) -> Any:
    if isinstance(value, str):  # a subclass, such as what `recall` returns
        return str.__str__(value)
    if not hasattr(value, "model_dump"):
        raise TypeError(f"a {type(value).__name__} is neither JSON nor an SDK object")
    dumped = value.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
    role = getattr(
        value, "role", None
    )  # in Google's `ModelContent` it is a default, so it is unset
    return dumped | {"role": role} if isinstance(role, str) else dumped


def plain(value: Any) -> Any:
    """A copy made of dicts and lists, from JSON values, SDK objects or undecoded JSON."""
    if isinstance(value, msgspec.Raw):
        return json.loads(bytes(value))
    if isinstance(value, Lifted):
        return value.decoded()
    return msgspec.to_builtins(value, enc_hook=_dump, str_keys=True)


def _plain_message(given: Any, index: int) -> Json:
    try:
        message = plain(given)
    except (TypeError, ValueError, RecursionError) as error:
        raise HistoryError(f"message {index} can't be read: {error}") from None
    if isinstance(message, str):
        raise HistoryError(f"message {index} is a bare string; put it in a message with a role")
    if not isinstance(message, dict) or not message.keys() & {"role", "type", "id", "parts"}:
        raise HistoryError(f"message {index} is not an object with a role or a type")
    foreign.check_message(message, index)
    return message


class AppendOnly(list[Any]):
    """A history whose owner only ever appends to it, so that its old messages need no comparing."""


def _twin(given: Any, source: Json) -> Any:
    """A copy that equals the caller's message in the caller's own types, to compare with later."""
    if isinstance(given, msgspec.Raw):
        return given.copy()
    if isinstance(given, Lifted):  # it can't change
        return given
    return source if source == given else deepcopy(given)


class History:
    def __init__(self, root: str) -> None:
        self.root = root
        self.sources: list[Json] = []
        self.messages: list[Message] = []
        self.steps: list[Step] = []
        self.lasting: list[Step] = []  # the steps that hold provider state
        self.tokens = 0  # of all the steps
        self.markers: dict[int, Json] = {}  # the last cache mark of each message that has one
        self._twins: list[Any] = []
        self._growing: AppendOnly | None = None

    def update(self, given: Sequence[Any], only_grew: bool = False) -> None:
        """Follow the caller's history. If a message can't be read, nothing changes."""
        changed = []
        if not only_grew and given is not self._growing:
            changed = list(compress(count(), map(ne, self._twins, given, strict=False)))
        indexes = [*changed, *range(len(self._twins), len(given))]
        sources = [_plain_message(given[index], index) for index in indexes]
        messages = [wire.read(source) for source in sources]
        foreign.check_history(chain(self.messages, messages))
        self._growing = given if isinstance(given, AppendOnly) else None

        same = min(len(given), len(self.messages))  # messages that still mean what they did
        del self._twins[same:], self.sources[same:], self.messages[same:]
        self.markers = {at: marker for at, marker in self.markers.items() if at < same}
        for at, source, message in zip(indexes, sources, messages, strict=True):
            if at < same and self._changes_a_step(at, message):
                same = at
            self._twins[at : at + 1] = [_twin(given[at], source)]
            self.sources[at : at + 1] = [source]
            self.messages[at : at + 1] = [message]
            self.markers.pop(at, None)
            if message.cache:
                self.markers[at] = message.cache
        if not (same == len(given) and self.steps and self.steps[-1].end == same):
            self._regroup(same)

    def _changes_a_step(self, at: int, new: Message) -> bool:
        old = self.messages[at]
        is_prompt = at < self.head_end and new.role == old.role == "system"
        return _meaning(new) != _meaning(old) and not is_prompt

    def _regroup(self, same: int) -> None:
        """Make the steps again, from the last that the first `same` messages reach into."""
        while self.steps and self.steps[-1].end >= same:  # the last one may have grown
            self.tokens -= self.steps.pop().tokens
        added = list(steps_after(self.steps, self.messages, self.root))
        self.tokens += sum(step.tokens for step in added)
        self.lasting = [step for step in self.lasting if step.number <= len(self.steps)]
        self.lasting += [step for step in added if step.lasting]
        self.steps += added

    def opens(self, given: Sequence[Any], steps: int) -> bool:
        """Whether a history starts as this one did, to just past its first steps. It needs no lock."""
        following = self.steps[steps : steps + 1]
        opening = self._twins[: following[0].start + 1] if following else []
        return bool(opening) and list(given[: len(opening)]) == opening

    @property
    def head(self) -> int:
        """The number of steps before the first reply."""
        return next(
            (n for n, step in enumerate(self.steps) if step.role == "agent"), len(self.steps)
        )

    @property
    def head_end(self) -> int:
        head = self.head
        return self.steps[head - 1].end if head else 0

    def start_of(self, number: int) -> int:
        """Where a step's messages start, or would, for the step that is to come."""
        return self.steps[number - 2].end if number > 1 else 0  # steps are numbered from 1

    def sources_of(self, step: Step) -> list[Json]:
        return self.sources[step.start : step.end]


def _meaning(message: Message) -> tuple[object, ...]:
    return message.role, message.digests, message.signed, message.settings
