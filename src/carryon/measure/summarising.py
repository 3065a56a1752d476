"""The summary baselines: a model rewrites all that came before, and the agent waits for it."""

from collections.abc import Callable

from carryon import wire
from carryon.core import summaries
from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.errors import CarryOnError
from carryon.fold.model import inputs
from carryon.fold.model.client import FoldModel
from carryon.wire.history import History


class Summarising:
    """Maps each history of one conversation to what is sent."""

    def __init__(
        self,
        model: FoldModel,
        prompt: str,
        limit: int,
        spent: Callable[[Usage], object],
        folded: Callable[[str], object],
    ) -> None:
        """`prompt` is a prompt's name. A summary is written past `limit` tokens."""
        self._model, self._prompt, self._limit = model, prompt, limit
        self._spent, self._folded = spent, folded
        self._known, self._summary = History(""), ""
        self._cut = 0  # steps that the summary replaces

    def __call__(self, history: list[Json]) -> list[Json]:
        self._known.update(history)
        if self._is_due():
            self._summary, self._cut = self._write(), len(self._known.steps)
            self._folded(self._summary)
        return self._view(history) if self._cut else history

    def _shown(self) -> list[Step]:
        steps, head = self._known.steps, self._known.head
        return [*steps[:head], *steps[max(self._cut, head) :]]

    def _is_due(self) -> bool:
        used = estimate(self._summary) + sum(step.tokens for step in self._shown())
        can_cut = len(self._known.steps) > max(self._cut, self._known.head)
        return can_cut and used > self._limit

    def _write(self) -> str:
        model, prompt, text = self._model, self._prompt, ""
        if self._summary:
            text = f"Your earlier summary:\n{self._summary}\n\nSince then:\n"
        text += inputs.steps_within(self._shown(), model.room(prompt) - estimate(text))
        try:
            return model.start(model.ask(prompt, text, str, self._spent)).result()
        except Exception as error:  # a baseline with a gap would be another baseline
            reason = type(error).__name__
            raise CarryOnError(f"the model failed to write a summary: {reason}") from error

    def _view(self, history: list[Json]) -> list[Json]:
        known = self._known
        writer = wire.choose((message.wire for message in known.messages), known.sources, None)
        sent = history[: known.head_end]
        writer.insert(sent, summaries.HEADER + self._summary)
        writer.resume(sent, history[known.steps[: self._cut][-1].end :])
        return sent
