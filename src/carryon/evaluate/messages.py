"""Inspect's messages as Chat Completions ones, and a view of those back again.

Inspect's own converters lose providers' fields. Here each message carries its place in the
history, so that one which a strategy keeps is sent as the very object that it was.
"""

from collections.abc import Sequence

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageTool,
    ChatMessageUser,
    Content,
    ContentImage,
    ContentReasoning,
    ContentText,
)
from pydantic import TypeAdapter

from carryon.core.messages import Json
from carryon.core.text import as_json

_CONTENT: TypeAdapter[Content] = TypeAdapter(Content)


def _block(content: Content) -> Json:
    if isinstance(content, ContentText):
        return {"type": "text", "text": content.text}
    if isinstance(content, ContentImage):
        return {"type": "image_url", "image_url": {"url": content.image, "detail": content.detail}}
    return content.model_dump(mode="json")


def _content(block: Json) -> Content:
    if block["type"] == "image_url":
        return ContentImage(image=block["image_url"]["url"], detail=block["image_url"]["detail"])
    return _CONTENT.validate_python(block)


def _chat(message: ChatMessage, place: int) -> Json:
    chat: Json = {"role": message.role, "content": message.content, "place": place}
    if not isinstance(message.content, str):
        chat["content"] = [_block(c) for c in message.content if c.type != "reasoning"]
        # A signature may cover the earlier messages, so a fold must not keep its step as it is.
        # Inspect holds Anthropic's signatures as redacted reasoning.
        thoughts = [c for c in message.content if isinstance(c, ContentReasoning)]
        signed = [thought for thought in thoughts if thought.signature or thought.redacted]
        chat["thinking_blocks"] = [{"type": "thinking", "thinking": c.text} for c in signed]
    if isinstance(message, ChatMessageTool):
        chat["tool_call_id"] = message.tool_call_id
        if message.error:
            chat["content"] = f"Error: {message.error.message}"
    elif isinstance(message, ChatMessageAssistant) and message.tool_calls:
        chat["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.function, "arguments": as_json(call.arguments)},
            }
            for call in message.tool_calls
        ]
    return chat


def as_chat(messages: Sequence[ChatMessage]) -> list[Json]:
    return [_chat(message, place) for place, message in enumerate(messages)]


def from_chat(
    view: Sequence[Json], history: Sequence[Json], originals: Sequence[ChatMessage]
) -> list[ChatMessage]:
    """`history` is `originals` as chat, and `view` what a strategy made of it."""

    def restored(message: Json) -> ChatMessage:
        place, content = message.get("place"), message["content"]
        if place is not None and content == history[place]["content"]:
            return originals[place]
        content = content if isinstance(content, str) else list(map(_content, content))
        if place is not None:
            cleared = {"error": None} if message["role"] == "tool" else {}
            return originals[place].model_copy(update={"content": content, **cleared})
        is_reply = message["role"] == "assistant"
        return (
            ChatMessageAssistant(content=content) if is_reply else ChatMessageUser(content=content)
        )

    return list(map(restored, view))
