"""Inspect's messages, spelled for CarryOn through the frameworks' bridge, and a view back again.

A baseline may copy or edit a message, so each carries its place in the history. One that a
strategy keeps is sent as the very object that it was, with its provider's fields.
"""

from collections.abc import Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentImage,
    ContentReasoning,
    ContentText,
)
from inspect_ai.tool import ToolCall, ToolResult

from carryon.core.messages import Json, Text
from carryon.integrations import bridge


def _block(content: Content) -> Json:
    if isinstance(content, ContentText):
        return bridge.text(content.text)
    if isinstance(content, ContentImage):
        return bridge.attachment(True, "", content.image)
    return bridge.other(content.model_dump(mode="json"))


def _spell(message: ChatMessage) -> Json:
    content = [_block(item) for item in message.content_list if item.type != "reasoning"]
    if isinstance(message, ChatMessageAssistant):
        calls = [(call.id, call.function, call.arguments) for call in message.tool_calls or ()]
        # Inspect holds Anthropic's signatures as redacted reasoning.
        thoughts = [item for item in message.content_list if isinstance(item, ContentReasoning)]
        signed = [thought.text for thought in thoughts if thought.signature or thought.redacted]
        return bridge.reply(content, calls, signed)
    if isinstance(message, ChatMessageTool):
        if message.error:
            content = [bridge.text(f"Error: {message.error.message}")]
        return bridge.result(str(message.tool_call_id), content, failed=False)
    return {"role": message.role, "content": content}


def _content(pieces: list[bridge.Piece]) -> list[Content]:
    return [
        ContentText(text=piece.text)
        if isinstance(piece, Text)
        else ContentImage(image=bridge.url_of(piece.mime, piece.data))
        for piece in pieces
    ]


def _write(written: bridge.Written) -> ChatMessage:
    match written.role:
        case "agent" if written.call_id:
            call = ToolCall(written.call_id, bridge.OUTPUT_TOOL, {})
            return ChatMessageAssistant(content="", tool_calls=[call])
        case "agent":
            return ChatMessageAssistant(content=written.text)
        case "tool":
            return ChatMessageTool(
                content=written.text, tool_call_id=written.call_id, function=bridge.OUTPUT_TOOL
            )
        case "system":
            return ChatMessageSystem(content=written.text)
    return ChatMessageUser(content=_content(written.pieces))


def tool_result(text: str, pictures: Sequence[tuple[str, str]]) -> ToolResult:
    """Each picture is its type and its base64."""
    images = [ContentImage(image=bridge.url_of(*picture)) for picture in pictures]
    return [ContentText(text=text), *images] if images else text


def as_chat(messages: Sequence[ChatMessage]) -> list[Json]:
    return [_spell(message) | {"place": place} for place, message in enumerate(messages)]


def from_chat(
    view: Sequence[Json], history: Sequence[Json], originals: Sequence[ChatMessage]
) -> list[ChatMessage]:
    """`history` is `originals` as chat, and `view` what a strategy made of it."""

    def restored(message: Json) -> ChatMessage:
        place = message.get("place")
        if place is None:
            return _write(bridge.written(message))
        if message["content"] == history[place]["content"]:
            return originals[place]
        edited = {"content": _content(bridge.written(message).pieces)}
        cleared = {"error": None} if message["role"] == "tool" else {}
        return originals[place].model_copy(update=edited | cleared)

    return list(map(restored, view))
