"""The OpenAI Agents SDK: `Runner.run(agent, task, run_config=carry_on(agent))`."""

import asyncio
import inspect
from dataclasses import replace
from typing import Any

from carryon import recall
from carryon.context import Context
from carryon.core.messages import Json
from carryon.integrations import bridge
from carryon.wire import blocks, responses

with bridge.importing("openai-agents"):
    from agents import Agent, FunctionTool, RunConfig, ToolOutputImage, ToolOutputText
    from agents.models import get_default_model
    from agents.run_config import CallModelData, ModelInputData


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
        return replace(given, input=(await own.aview(request, caller=caller))["input"])

    tool = FunctionTool(
        bridge.RECALL, recall.DESCRIPTION, recall.SCHEMA, answer, strict_json_schema=False
    )
    _offer(agent, tool, set())
    return replace(config, call_model_input_filter=view)


def _offer(agent: Agent[Any], tool: FunctionTool, seen: set[int]) -> None:
    seen.add(id(agent))
    # The tool from an earlier call answers from another `Context`, so it is replaced.
    others = [t for t in agent.tools if getattr(t, "description", "") != tool.description]
    agent.tools = others if any(t.name == tool.name for t in others) else [*others, tool]
    for target in agent.handoffs:
        if isinstance(target, Agent) and id(target) not in seen:
            _offer(target, tool, seen)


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
