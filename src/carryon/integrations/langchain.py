"""LangChain: `create_agent(model, tools, middleware=[CarryOn()])`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from carryon import recall
from carryon.context import Context, Served
from carryon.core.messages import Json, Text
from carryon.integrations import bridge

with bridge.importing("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import (
        AIMessage,
        AnyMessage,
        HumanMessage,
        SystemMessage,
        ToolMessage,
    )
    from langchain_core.tools import StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool

_ATTACHMENTS = ("image", "file", "audio", "video")
_CALLS = ("tool_call", "invalid_tool_call")


class CarryOn(AgentMiddleware[Any, Any, Any]):
    """Sends the model a view, and gives the agent the recall tool. The agent's state stays whole."""

    def __init__(self, context: Context | None = None, *, caller: str = "") -> None:
        self.context, self._caller = context or Context(), caller
        self.tools = [
            StructuredTool(
                name=bridge.RECALL,
                description=recall.DESCRIPTION,
                args_schema=recall.SCHEMA,
                func=self._recall,
            )
        ]

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        def call(messages: list[AnyMessage]) -> ModelResponse[Any]:
            return handler(request.override(messages=messages))

        view = self._serve(request)
        try:
            response = call(view.messages)
        except Exception as error:
            if not bridge.learn(self.context, view.served, error):
                raise
            view = self._serve(request)
            response = call(view.messages)
        self._report(view.served, response)
        bridge.brief(self.context, view, _write, lambda messages: _said(call(messages)))
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        async def call(messages: list[AnyMessage]) -> ModelResponse[Any]:
            return await handler(request.override(messages=messages))

        async def ask(messages: list[AnyMessage]) -> tuple[str, Any]:
            return _said(await call(messages))

        view = await asyncio.to_thread(self._serve, request)
        try:
            response = await call(view.messages)
        except Exception as error:
            if not await asyncio.to_thread(bridge.learn, self.context, view.served, error):
                raise
            view = await asyncio.to_thread(self._serve, request)
            response = await call(view.messages)
        await asyncio.to_thread(self._report, view.served, response)
        bridge.brief(self.context, view, _write, ask)
        return response

    def _serve(self, request: ModelRequest[Any]) -> bridge.View[AnyMessage]:
        model = request.model
        names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
        fields = bridge.chat_request(
            next((name for name in names if isinstance(name, str)), ""),
            request.system_message.text if request.system_message else "",
            [t if isinstance(t, dict) else convert_to_openai_tool(t) for t in request.tools],
            request.model_settings.get("max_tokens") or getattr(model, "max_tokens", None),
        )
        window = (getattr(model, "profile", None) or {}).get("max_input_tokens")
        return bridge.serve(
            self.context, self._caller, request.messages, fields, _spell, _write, window
        )

    def _report(self, served: Served, response: ModelResponse[Any]) -> None:
        for message in response.result:
            if isinstance(message, AIMessage):
                self.context.report(served, message)

    def _recall(self, **arguments: Any) -> Any:
        recalled = self.context.answer_recall(arguments, caller=self._caller)
        return _content([Text(str(recalled)), *bridge.pictures(recalled)])


def _said(response: ModelResponse[Any]) -> tuple[str, Any]:
    """A reply's text, unless it calls a tool, and what holds its usage."""
    reply = next(message for message in response.result if isinstance(message, AIMessage))
    return "" if reply.tool_calls else str(reply.text), reply


def _block(block: Mapping[str, Any]) -> Json:
    if block["type"] == "text":
        return bridge.text(block["text"])
    data = block.get("base64") or block.get("url") or block.get("file_id")
    if block["type"] in _ATTACHMENTS and data:
        mime = block.get("mime_type", "") if block.get("base64") else ""
        return bridge.attachment(block["type"] == "image", mime, data)
    return bridge.other(block)


def _thought(block: Mapping[str, Any]) -> str | None:
    if block["type"] == "reasoning":
        return str(block.get("reasoning", ""))
    # LangChain has no standard block for redacted thinking, nor for that of an unnamed provider.
    inner = block["value"] if block["type"] == "non_standard" else {}
    return str(inner.get("thinking", "")) if "thinking" in str(inner.get("type")) else None


def _spell(message: AnyMessage) -> list[Json]:
    blocks = message.content_blocks
    content = [_block(b) for b in blocks if b["type"] not in _CALLS and _thought(b) is None]
    if isinstance(message, AIMessage):
        made: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
        calls = [(call["id"], call["name"], call["args"]) for call in made]
        return [bridge.reply(content, calls, (t for t in map(_thought, blocks) if t is not None))]
    if isinstance(message, ToolMessage):
        return [bridge.result(message.tool_call_id, content, message.status == "error")]
    role = "system" if isinstance(message, SystemMessage) else getattr(message, "role", "user")
    return [{"role": role, "content": content}]


def _piece(piece: bridge.Piece) -> Json:
    if isinstance(piece, Text):
        return bridge.text(piece.text)
    kind = "image" if piece.kind == "image" else piece.mime.partition("/")[0]
    block = {"type": kind if kind in _ATTACHMENTS else "file"}
    if piece.mime:
        return block | {"base64": piece.data, "mime_type": piece.mime}
    return block | {"url" if "://" in piece.data else "file_id": piece.data}


def _content(pieces: list[bridge.Piece]) -> Any:
    match pieces:
        case [Text(text)]:  # some models take nothing but a string
            return text
    return list(map(_piece, pieces))


def _write(message: Json) -> AnyMessage:
    written = bridge.written(message)
    match written.role:
        case "agent" if written.call_id:
            call = {"id": written.call_id, "name": bridge.OUTPUT_TOOL, "args": {}}
            return AIMessage("", tool_calls=[call])
        case "agent":
            return AIMessage(written.text)
        case "tool":
            return ToolMessage(written.text, tool_call_id=written.call_id, name=bridge.OUTPUT_TOOL)
        case "system":
            return SystemMessage(written.text)
    return HumanMessage(_content(written.pieces))
