"""One sample under one strategy: the views that its agent is sent, and what they cost."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    Compact,
    CompactionNative,
    Model,
    ModelOutput,
    ModelUsage,
    compaction,
)
from inspect_ai.tool import ToolDef, ToolInfo, ToolParams, ToolResult

from carryon import recall, settings, wire
from carryon.calls.tools import Tools
from carryon.core.messages import Json
from carryon.core.presets import AGENT
from carryon.core.usage import Usage
from carryon.evaluate.messages import as_chat, from_chat, tool_result
from carryon.evaluate.own_model import OwnModel
from carryon.evaluate.results import Effort, FoldRecord
from carryon.evaluate.spending import Paying, Purse
from carryon.integrations import bridge
from carryon.measure import rework, strategies
from carryon.measure.deeds import deeds
from carryon.measure.meter import Meter
from carryon.wire.history import History

NATIVE, NO_RECALL = "native", "carryon-no-recall"
# Names that only an evaluation has: the strategy that each is made from, and its own options.
VARIANTS: dict[str, tuple[str, Json]] = {
    "carryon-rules": ("carryon", {"model": "", "preset": "default"}),
    NO_RECALL: ("carryon", {}),
    NATIVE: ("full", {}),
}
NAMES = (*strategies.NAMES, *VARIANTS)
RECALL = "recall"
LEAST_ANTHROPIC_TRIGGER = 50_000  # tokens; its API compacts no shorter request


def own_model(name: str, agent: Model, options: Mapping[str, Any]) -> OwnModel | None:
    """Where the agent writes a strategy's summaries or briefs. A script can't."""
    is_scripted = type(agent.api).__name__ == "Scripted"  # its module imports this one
    base, own = VARIANTS.get(name, (name, {}))
    model = own.get("model", options.get("model") or settings.load().model)
    is_briefed = base == "carryon" and model == AGENT
    writes = is_briefed or name == strategies.COMPACTION_RL
    return OwnModel() if writes and not is_scripted else None


def make(
    name: str, options: Mapping[str, Any], writer: OwnModel | None = None
) -> strategies.Strategy:
    base, own = VARIANTS.get(name, (name, {}))
    if writer:
        own = {"model": writer}
    return strategies.make(base, **{**options, **own})


class Account:
    """The calls to Inspect's models that are made for one purpose."""

    def __init__(self, purse: Purse) -> None:
        self.used, self.cost = Usage(calls=0), 0.0
        self._purse = purse

    def add(self, model: Model, usage: ModelUsage) -> None:
        used = wire.usage_of(usage)
        self.used += used
        self.cost += self._purse.pay(model.name, used)


class _Native(CompactionNative):
    """Inspect's own strategy drops the usage of the compaction call."""

    def __init__(self, threshold: int, account: Account) -> None:
        super().__init__(threshold)
        self._account = account

    async def compact(
        self, model: Model, messages: list[ChatMessage], tools: list[ToolInfo]
    ) -> tuple[list[ChatMessage], ChatMessageUser | None]:
        compacted, usage = await model.compact(messages, tools)
        self._account.add(model, usage or ModelUsage())
        return compacted, None


class _Conversation:
    def __init__(
        self, strategy: strategies.Strategy, writer: OwnModel | None, purse: Purse
    ) -> None:
        self.strategy, self.writer, self.paying = strategy, writer, Paying(strategy, purse)
        self.meter = Meter()
        self.history: list[Json] = []
        self.native: Compact | None = None
        self.lock = asyncio.Lock()  # a solver may ask for several replies to one history at once


class Trial:
    def __init__(self, strategy: str, options: Mapping[str, Any], purse: Purse) -> None:
        self._name, self._options, self._purse = strategy, dict(options), purse
        self._conversations: dict[str, _Conversation] = {}  # sub-agents have their own
        self._agent, self._native = Account(purse), Account(purse)
        self._folds: list[FoldRecord] = []
        self._recalls = 0

    def equip(self, workspace: Path | None = None) -> list[ToolDef]:
        """For a task of ours, before its first call: check files here, and add the recall tool."""
        self._options["workspace"] = workspace or ""
        if not self._name.startswith("carryon") or self._name == NO_RECALL:
            return []
        self._options["recall"] = RECALL

        async def look_up(**kwargs: Any) -> ToolResult:
            self._recalls += 1
            context = next(iter(self._conversations.values())).strategy.context
            assert context is not None
            recalled = context.answer_recall(kwargs)
            pictures = [(item.mime, item.data) for item in bridge.pictures(recalled)]
            return tool_result(str(recalled), pictures)

        return [ToolDef(look_up, RECALL, recall.DESCRIPTION, ToolParams(**recall.SCHEMA))]

    def _of(self, model: Model, messages: Sequence[ChatMessage]) -> _Conversation:
        opening = next((message.text for message in messages if message.role == "user"), "")
        if opening not in self._conversations:
            writer = own_model(self._name, model, self._options)
            strategy = make(self._name, self._options, writer)
            self._conversations[opening] = _Conversation(strategy, writer, self._purse)
        return self._conversations[opening]

    async def view(
        self, model: Model, messages: list[ChatMessage], tools: Any
    ) -> list[ChatMessage]:
        own, history = self._of(model, messages), as_chat(messages)
        async with own.lock:
            written, compacted = len(own.strategy.folds), self._native.used.calls
            if own.writer:
                view = await own.writer.view(own.strategy, model, history, messages, tools)
            else:
                view = await asyncio.to_thread(own.strategy.view, history)
            sent = from_chat(view, history, messages)
            if self._name == NATIVE:
                if own.native is None:
                    budget = settings.load(budget=self._options.get("budget")).budget
                    if type(model.api).__name__ == "AnthropicAPI":  # its SDK may be absent
                        budget = max(budget, LEAST_ANTHROPIC_TRIGGER)
                    own.native = compaction(_Native(budget, self._native), sent[:], tools, model)
                sent, _ = await own.native.compact_input(sent)
                view = as_chat(sent)
            own.meter.add(view)
            texts = own.strategy.folds[written:]
            # The baselines that write no text show a fold only by not continuing their last view.
            cut = own.meter.rewritten and history[: len(own.history)] == own.history
            if texts or cut or self._native.used.calls > compacted:
                new = sum(wire.read(message).tokens for message in history[len(own.history) :])
                before, after = [0, *own.meter.sent][-2:]
                call = self._agent.used.calls + 1
                self._folds.append(FoldRecord(call, before + new, after, "\n".join(texts)))
            own.history = history
        return sent

    async def record(
        self,
        model: Model,
        messages: list[ChatMessage],
        sent: list[ChatMessage],
        output: ModelOutput,
    ) -> None:
        own = self._of(model, messages)
        if own.writer and output.usage:
            own.strategy.answered(wire.usage_of(output.usage))
        if own.native:
            await own.native.record_output(sent, output)
        size, cached = own.meter.sent[-1], own.meter.cached[-1]
        reply = sum(wire.read(m).tokens for m in as_chat([c.message for c in output.choices]))
        estimated = ModelUsage(
            input_tokens_cache_write=size - cached,
            input_tokens_cache_read=cached,
            output_tokens=reply,
        )
        self._agent.add(model, output.usage or estimated)

    def _repeats(self) -> dict[str, int]:
        tools, found = Tools(settings.load().tools), []
        for own in self._conversations.values():
            history = History("")
            history.update(own.history)
            found += rework.repeats(deeds(history.steps, tools))
        return {str(kind): count for kind, count in rework.counts(found).items()}

    def close(self) -> Effort:
        folding, cost, edits = self._native.used, self._native.cost, Counter[str]()
        for own in self._conversations.values():
            own.strategy.close()
            folding += own.strategy.usage
            cost += own.paying.cost
            edits.update(own.strategy.outcomes)
        total = self._agent.used + folding
        return Effort(
            calls=total.calls,
            tokens=total.prompt + total.output,
            cost=self._agent.cost + cost,
            fold_calls=folding.calls,
            fold_tokens=folding.prompt + folding.output,
            fold_cost=cost,
            recalls=self._recalls,
            repeats=self._repeats(),
            edits=dict(edits),
            folds=self._folds,
        )


# Set where a sample's solver runs. Scorers run elsewhere, so a grader is sent what it asks to send.
current: ContextVar[Trial] = ContextVar("trial")


class Agent(Model):
    """A model that is sent the current trial's views. Any solver can call it, unchanged."""

    def __init__(self, model: Model, purse: Purse) -> None:
        super().__init__(model.api, model.config, model.model_args)
        self._purse = purse

    async def generate(
        self, input: str | list[ChatMessage], tools: Any = (), *args: Any, **kwargs: Any
    ) -> ModelOutput:
        self._purse.check()
        messages: list[ChatMessage] = (
            [ChatMessageUser(content=input)] if isinstance(input, str) else list(input)
        )
        trial = current.get(None)
        sent = await trial.view(self, messages, tools) if trial else messages
        output = await super().generate(sent, tools, *args, **kwargs)
        if trial:
            await trial.record(self, messages, sent, output)
        elif output.usage:
            Account(self._purse).add(self, output.usage)
        return output
