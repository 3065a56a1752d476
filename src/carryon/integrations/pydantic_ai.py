"""Pydantic AI: `Agent(model, capabilities=[CarryOn()])`."""

import asyncio
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import pairwise
from typing import Any, Self

from carryon import recall
from carryon.context import Context, Served
from carryon.core.messages import Json, Text
from carryon.integrations import bridge
from carryon.wire import chat

with bridge.importing("pydantic-ai-slim"):
    from pydantic_ai import FunctionToolset, RetryModelRequest, RunContext, Tool
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import ModelRequestContext

# Pydantic AI reads its own state from these parts of the messages that it sends.
_RECORDS = (
    m.CompactionPart, m.InstructionBaselinePart, m.InstructionDeltaPart,
    m.ToolAvailabilityDeltaPart, m.CapabilityLoadDeltaPart, m.ModelSettingsDeltaPart,
)  # fmt: skip
_LOADERS = ("tool-search", "capability-load")


class CarryOn(AbstractCapability[Any]):
    """Sends the model a view, and gives the agent the recall tool. The run's messages stay whole."""

    def __init__(self, context: Context | None = None, *, caller: str = "") -> None:
        self.context, self._caller = context or Context(), caller
        self._view = bridge.View[m.ModelMessage]([], Served(None))

    @classmethod
    def get_serialization_name(cls) -> None:
        return None  # a `Context` can't be written in an agent spec

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return copy(self)  # each run has its own `_view`

    def get_toolset(self) -> FunctionToolset[Any]:
        tool = Tool.from_schema(self._recall, bridge.RECALL, recall.DESCRIPTION, recall.SCHEMA)
        return FunctionToolset([tool], id="carryon")

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        # In `before_model_request` the newest message can still grow, and the model can change.
        self._view = await asyncio.to_thread(self._serve, request_context)
        return replace(request_context, messages=list(self._view.messages))

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> m.ModelResponse:
        curable = await asyncio.to_thread(bridge.learn, self.context, self._view.served, error)
        if curable and request_context.attempt == 1:
            raise RetryModelRequest from error
        raise error

    async def after_model_request(
        self,
        ctx: RunContext[Any],
        *,
        request_context: ModelRequestContext,
        response: m.ModelResponse,
    ) -> m.ModelResponse:
        await asyncio.to_thread(self.context.report, self._view.served, response)

        async def ask(messages: list[m.ModelMessage]) -> tuple[str, Any]:
            sent = request_context
            reply = await sent.model.request(
                sent.model.prepare_messages(_merged(messages), sent.model_request_parameters),
                sent.model_settings,
                sent.model_request_parameters,
            )
            return "" if reply.tool_calls else reply.text or "", reply

        bridge.brief(self.context, self._view, _write, ask)
        return response

    def _serve(self, request: ModelRequestContext) -> bridge.View[m.ModelMessage]:
        parameters = request.model_request_parameters
        tools = [*parameters.function_tools, *parameters.output_tools]
        fields = bridge.chat_request(
            request.model.model_name,
            "\n\n".join(part.content for part in parameters.instruction_parts or ()),
            [
                chat.tool(tool.name, tool.description or "", tool.parameters_json_schema)
                for tool in tools
                if not tool.defer_loading or tool.name in parameters.revealed_tool_names
            ],
            (request.model_settings or {}).get("max_tokens"),
        )
        history = [piece for message in request.messages for piece in _split(message)]
        view, served = bridge.serve(
            self.context,
            self._caller,
            history,
            fields,
            _spell,
            _write,
            request.model.context_window,
        )
        if not served.changed:
            return bridge.View(request.messages, served)
        kept = set(map(id, view))
        if folded := [at for at, message in enumerate(history) if id(message) not in kept]:
            view[folded[0] : folded[0]] = _residue([history[at] for at in folded])
        return bridge.View(view, served)

    def _recall(self, **arguments: Any) -> Any:
        recalled = self.context.answer_recall(arguments, caller=self._caller)
        return _content([Text(str(recalled)), *bridge.pictures(recalled)])


def _split(message: m.ModelMessage) -> Iterator[m.ModelMessage]:
    """A request may hold several steps, and a fold may end between them."""
    if isinstance(message, m.ModelResponse):
        yield message
        return
    starts = [
        at for at, part in enumerate(message.parts) if at and isinstance(part, m.UserPromptPart)
    ]
    for start, end in pairwise([0, *starts, len(message.parts)]):
        yield replace(message, parts=message.parts[start:end]) if starts else message


def _merged(messages: Sequence[m.ModelMessage]) -> list[m.ModelMessage]:
    """Neighbouring requests as one, which is how the agent sends them."""
    merged: list[m.ModelMessage] = []
    for message in messages:
        last = merged[-1] if merged else None
        if isinstance(last, m.ModelRequest) and isinstance(message, m.ModelRequest):
            merged[-1] = replace(last, parts=[*last.parts, *message.parts])
        else:
            merged.append(message)
    return merged


def _residue(folded: Sequence[Any]) -> list[m.ModelMessage]:
    """What must stay in view of the folded messages."""
    parts = [part for message in folded for part in message.parts]
    # Each statement of a piece of state holds its whole value, so the latest is enough.
    latest = {(p.kind, p.key): p for p in parts if isinstance(p, m.StatePart)}

    def lasts(part: Any) -> bool:
        if isinstance(part, m.StatePart):
            return part is latest[part.kind, part.key]
        if isinstance(part, m.CapabilityPart):
            return part.compaction_survival is not None
        return isinstance(part, _RECORDS) or getattr(part, "tool_kind", None) in _LOADERS

    kept = [replace(x, parts=left) for x in folded if (left := list(filter(lasts, x.parts)))]
    if any(isinstance(part, m.ToolReturnPart) for message in kept for part in message.parts):
        # A call without its thinking is only valid once its tool round has ended.
        kept.append(m.ModelResponse([m.TextPart("Tools loaded.")]))
    return kept


def _block(item: Any) -> Json:
    match item:
        case str():
            return bridge.text(item)
        case m.TextContent():
            return bridge.text(item.content)
        case m.BinaryContent():
            return bridge.attachment(item.is_image, item.media_type, item.base64)
        case m.ImageUrl() | m.DocumentUrl():
            return bridge.attachment(isinstance(item, m.ImageUrl), "", item.url)
    return bridge.other(getattr(item, "url", None) or getattr(item, "file_id", None))


def _blocks(content: Any) -> list[Json]:
    items = content if isinstance(content, list | tuple) else [content]
    return [_block(item) for item in items if item and not isinstance(item, m.CachePoint)]


def _result(part: m.BaseToolReturnPart[Any, Any]) -> Json:
    content = _blocks([part.model_response_str(wrap_if_error=False), *part.files])
    return bridge.result(part.tool_call_id, content, part.outcome != "success")


def _said(part: m.ModelRequestPart) -> Json:
    match part:
        case m.UserPromptPart():
            return {"role": "user", "content": _blocks(part.content)}
        case m.ToolReturnPart():
            return _result(part)
        case m.RetryFeedbackPart():
            note: Any = part.model_response()
        case m.CapabilityPart():
            note = part.model_content()
        case _:
            note = getattr(part, "content", None)
    return {"role": "system", "content": _blocks(note)}


def _spell(message: m.ModelMessage) -> list[Json]:
    if isinstance(message, m.ModelRequest):
        return list(map(_said, message.parts))
    content, calls, thinking = [], [], []
    for part in message.parts:
        if isinstance(part, m.ThinkingPart):
            thinking.append(part.content)
        elif isinstance(part, m.ToolCallPart):
            calls.append((part.tool_call_id, part.tool_name, part.args_as_json_str()))
        elif isinstance(part, m.NativeToolCallPart):
            content.append(bridge.other({part.tool_name: part.args_as_json_str()}))
        elif isinstance(part, m.NativeToolReturnPart):
            content.append(bridge.other({part.tool_name: part.model_response_str()}))
        else:
            content += _blocks(part.content)
    return [bridge.reply(content, calls, thinking)]


def _piece(piece: bridge.Piece) -> m.UserContent:
    if isinstance(piece, Text):
        return piece.text
    if piece.mime:
        return m.BinaryContent.from_data_uri(bridge.url_of(piece.mime, piece.data))
    return m.ImageUrl(piece.data) if piece.kind == "image" else m.DocumentUrl(piece.data)


def _content(pieces: list[bridge.Piece]) -> Any:
    items = list(map(_piece, pieces))
    return items if items[1:] else items[0]


def _write(message: Json) -> m.ModelMessage:
    written = bridge.written(message)
    match written.role:
        case "agent" if written.call_id:
            return m.ModelResponse([m.ToolCallPart(bridge.OUTPUT_TOOL, {}, written.call_id)])
        case "agent":
            return m.ModelResponse([m.TextPart(written.text)])
        case "tool":
            result = m.ToolReturnPart(bridge.OUTPUT_TOOL, written.text, written.call_id)
            return m.ModelRequest([result])
        case "system":
            return m.ModelRequest([m.SystemPromptPart(written.text)])
    return m.ModelRequest([m.UserPromptPart(_content(written.pieces))])
