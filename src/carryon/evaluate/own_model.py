"""The agent's own model, as the writer of a summary inside its context."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import anyio
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput

from carryon import wire
from carryon.core.messages import Json
from carryon.core.usage import Usage
from carryon.evaluate.messages import from_chat
from carryon.measure.compaction.asking import Answer, Question
from carryon.measure.strategies import Strategy


class OwnModel:
    """It serves one conversation, one view at a time."""

    async def view(
        self,
        strategy: Strategy,
        model: Model,
        history: list[Json],
        messages: Sequence[ChatMessage],
        tools: Any,
    ) -> list[Json]:
        """`history` is `messages` as chat."""
        self._model, self._tools = model, tools
        self._restored = partial(from_chat, history=history, originals=messages)
        # The thread waits for the model, whose call may itself need one from the shared pool.
        own_thread = anyio.CapacityLimiter(1)
        return await anyio.to_thread.run_sync(strategy.view, history, limiter=own_thread)

    async def _generate(self, question: Question) -> ModelOutput:
        sent = self._restored(question.messages)
        config = GenerateConfig(max_tokens=question.limit, temperature=question.temperature)
        # The agent's own `generate` would make a view of this view.
        return await Model.generate(self._model, sent, self._tools, config=config)

    def ask(self, question: Question) -> Answer:
        output = anyio.from_thread.run(self._generate, question)
        usage = wire.usage_of(output.usage) if output.usage else Usage()
        return Answer(output.completion, usage, self._model.name)
