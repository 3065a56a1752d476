"""The summary baselines: a model rewrites all that came before, and the agent waits for it."""

from collections.abc import Callable
from typing import NamedTuple

from carryon import wire
from carryon.core import summaries
from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.errors import CarryOnError
from carryon.fold.model import briefs
from carryon.fold.model.client import FoldModel
from carryon.wire.history import History


class Terms(NamedTuple):
    prompt: str  # its name
    context: int  # tokens
    threshold: int = 0  # a summary is written when fewer of them are free
    keep: int = 0  # steps that stay whole after it


class Summarising:
    """Maps each history of one conversation to what is sent."""

    def __init__(
        self,
        model: FoldModel,
        terms: Terms,
        spent: Callable[[Usage], object],
        folded: Callable[[str], object],
    ) -> None:
        self._model, self._terms, self._spent, self._folded = model, terms, spent, folded
        self._known, self._summary = History(""), ""
        self._cut = 0  # steps that the summary replaces
        self._newest = 0  # the last step that it has seen

    def __call__(self, history: list[Json]) -> list[Json]:
        self._known.update(history)
        if self._is_due():
            self._summary = self._write()
            self._newest = len(self._known.steps)
            self._cut = self._newest - self._terms.keep
            self._folded(self._summary)
        return self._view(history) if self._cut else history

    def _shown(self) -> list[Step]:
        steps, head = self._known.steps, self._known.head
        return [*steps[:head], *steps[max(self._cut, head) :]]

    def _is_due(self) -> bool:
        terms, count = self._terms, len(self._known.steps)
        used = estimate(self._summary) + sum(step.tokens for step in self._shown())
        can_cut = count - terms.keep > max(self._cut, self._known.head) and count > self._newest
        return can_cut and summaries.is_due(terms.context, used, terms.threshold)

    def _write(self) -> str:
        model, prompt, text = self._model, self._terms.prompt, ""
        if self._summary:
            text = f"Your earlier summary:\n{self._summary}\n\nSince then:\n"
        text += briefs.steps_within(self._shown(), model.room(prompt) - estimate(text))
        try:
            return model.start(model.ask(prompt, text, str, self._spent)).result()
        except Exception as error:  # a baseline with a gap would be another baseline
            reason = type(error).__name__
            raise CarryOnError(f"the model failed to write a summary: {reason}") from error

    def _view(self, history: list[Json]) -> list[Json]:
        known = self._known
        seen = known.steps[known.head : self._newest]
        messages = [history[step.start : step.end] for step in seen]
        kept = summaries.rebuilt([], [], messages, self._terms.keep)
        writer = wire.choose((message.wire for message in known.messages), known.sources, None)
        sent = history[: known.head_end]
        writer.insert(sent, summaries.HEADER + self._summary)
        writer.resume(sent, [*kept, *history[seen[-1].end :]])
        return sent
