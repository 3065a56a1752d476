"""The OpenAI Agents SDK: `Runner.run(agent, task, run_config=carry_on(agent))`."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from typing import Any

from carryon import recall
from carryon.context import Context, Served
from carryon.core.messages import Json
from carryon.core.presets import AGENT
from carryon.integrations import bridge
from carryon.wire import blocks, responses
from carryon.wire.closing import closing_text

with bridge.importing("openai-agents"):
    from agents import Agent, FunctionTool, RunConfig, ToolOutputImage, ToolOutputText
    from agents.models import get_default_model
    from agents.models.interface import Model, ModelProvider, ModelTracing
    from agents.run_config import CallModelData, ModelInputData

_NOTHING = Served(None)
_SERVED = ContextVar("served", default=_NOTHING)  # the view for the model call that comes next


def carry_on(
    agent: Agent[Any],
    context: Context | None = None,
    *,
    run_config: RunConfig | None = None,
    caller: str = "",
) -> RunConfig:
    """A copy of `run_config` that sends the model views. The run's items and session stay whole.

    It adds the recall tool to `agent`, and to the agents in its `handoffs`.
    """
    own, config = context or Context(), run_config or RunConfig()

    async def answer(_: Any, arguments: str) -> Any:
        given = blocks.arguments_of(arguments)
        recalled = await asyncio.to_thread(own.answer_recall, given, caller=caller)
        urls = [bridge.url_of(item.mime, item.data) for item in bridge.pictures(recalled)]
        images = [ToolOutputImage(image_url=url) for url in urls]
        return [ToolOutputText(text=recalled), *images] if images else str(recalled)

    async def view(data: CallModelData[Any]) -> ModelInputData:
        given = data.model_data
        if config.call_model_input_filter:
            made = config.call_model_input_filter(data)
            given = await made if inspect.isawaitable(made) else made
        request = _fields(data.agent, config) | vars(given)
        served = await asyncio.to_thread(own.serve, request, caller=caller)
        _SERVED.set(served)
        return replace(given, input=served.view["input"])

    tool = FunctionTool(
        bridge.RECALL, recall.DESCRIPTION, recall.SCHEMA, answer, strict_json_schema=False
    )
    agents = list(_reached(agent, set()))
    for each in agents:
        _offer(each, tool)
    viewing = replace(config, call_model_input_filter=view)
    if own.settings.model != AGENT:
        return viewing
    for each in agents:
        each.model = _briefing(each.model, own)
    provider = _BriefingProvider(config.model_provider, own)
    return replace(viewing, model=_briefing(config.model, own), model_provider=provider)


def _reached(agent: Agent[Any], seen: set[int]) -> Iterator[Agent[Any]]:
    seen.add(id(agent))
    yield agent
    for target in agent.handoffs:
        if isinstance(target, Agent) and id(target) not in seen:
            yield from _reached(target, seen)


def _offer(agent: Agent[Any], tool: FunctionTool) -> None:
    # The tool from an earlier call answers from another `Context`, so it is replaced.
    others = [t for t in agent.tools if getattr(t, "description", "") != tool.description]
    agent.tools = others if any(t.name == tool.name for t in others) else [*others, tool]


def _briefing(model: Any, context: Context) -> Any:
    """A copy of a model that asks for briefs. No hook of the SDK's is shown a whole call."""
    if not isinstance(model, Model):
        return model
    inner: Any = getattr(model, "carryon_inner", model)

    def brief(served: Served, arguments: tuple[Any, ...], options: Json) -> None:
        call = inspect.signature(inner.get_response).bind(*arguments, **options).arguments

        async def ask(whole: Json) -> tuple[str, Any]:
            asking = {
                "input": [*call["input"], whole["input"][-1]],
                "tracing": ModelTracing.DISABLED,
            }
            reply = await inner.get_response(**call | asking)
            response = {"object": "response", "status": "completed", "output": reply.output}
            return closing_text(response), reply.usage

        context.brief(served, ask)

    async def get_response(*arguments: Any, **options: Any) -> Any:
        served = _SERVED.get()
        response = await inner.get_response(*arguments, **options)
        brief(served, arguments, options)
        return response

    async def stream_response(*arguments: Any, **options: Any) -> AsyncIterator[Any]:
        served = _SERVED.get()
        async with aclosing(inner.stream_response(*arguments, **options)) as events:
            async for event in events:
                if event.type == "response.completed":  # the runner may read no further
                    brief(served, arguments, options)
                yield event

    asking = copy(inner)
    vars(asking).update(
        carryon_inner=inner, get_response=get_response, stream_response=stream_response
    )
    return asking


class _BriefingProvider(ModelProvider):
    def __init__(self, inner: ModelProvider, context: Context) -> None:
        self._inner, self._context = inner, context

    def get_model(self, model_name: str | None) -> Model:
        model: Model = _briefing(self._inner.get_model(model_name), self._context)
        return model

    async def aclose(self) -> None:
        await self._inner.aclose()


def _fields(agent: Agent[Any], config: RunConfig) -> Json:
    model = config.model or agent.model or get_default_model()
    return {
        "model": model if isinstance(model, str) else getattr(model, "model", ""),
        "max_output_tokens": agent.model_settings.resolve(config.model_settings).max_tokens,
        "tools": [
            responses.tool(tool.name, tool.description, tool.params_json_schema)
            for tool in agent.tools
            if isinstance(tool, FunctionTool) and tool.is_enabled and not tool.defer_loading
        ],
    }
