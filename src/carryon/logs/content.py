"""Pieces of messages that several readers build or check."""

import re
from typing import Any

from carryon.calls import clients
from carryon.calls.voices import aside
from carryon.core.usage import Usage
from carryon.logs.node import Node
from carryon.logs.run import Message
from carryon.wire import Format, runs_of

NO_CALL = "call_not_recorded"
_MOST_TOKENS = 10**9
_OPENING_TAG = re.compile(r"\s*<([\w-]+)[\s>]")

# The fields that pair a call with its result or hold its words, by block or item type.
_STRINGS = {
    "text": ("text",),
    "input_text": ("text",),
    "output_text": ("text",),
    "tool_use": ("id", "name"),
    "tool_result": ("tool_use_id",),
    "function_call": ("call_id", "name"),
    "function_call_output": ("call_id",),
    "custom_tool_call": ("call_id", "name"),
    "custom_tool_call_output": ("call_id",),
}


def text_block(text: str) -> Message:
    return {"type": "text", "text": text}


def image_block(media_type: str, data: str) -> Message:
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def thinking_block(thinking: str, signature: str) -> Message:
    return {"type": "thinking", "thinking": thinking, "signature": signature}


def call_block(call_id: str, name: str, arguments: dict[str, Any]) -> Message:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def arguments(call: Node, key: str) -> dict[str, Any]:
    """A tool may take free text, such as a patch."""
    given = call.data.get(key) or {}
    return given if isinstance(given, dict) else {"input": given}


def result_block(call_id: str, content: str | list[Message], *, failed: bool = False) -> Message:
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return {**block, "is_error": True} if failed else block


def user(content: str | list[Message]) -> Message:
    return {"role": "user", "content": content}


def assistant(content: list[Message]) -> Message:
    return {"role": "assistant", "content": content}


def text_of(blocks: list[Message]) -> str:
    return "\n".join(block["text"] for block in blocks if block.get("type") == "text")


def injected(text: str) -> str:
    """Mark text as the client's, so that it can't pass for the user's words."""
    tag = _OPENING_TAG.match(text)
    is_marked = tag and tag[1] in clients.TAGS and text.rstrip().endswith(f"</{tag[1]}>")
    if is_marked or not text.strip():
        return text
    return f"<system-reminder>\n{text}\n</system-reminder>"


def all_injected(blocks: list[Message]) -> list[Message]:
    return [
        {**block, "text": injected(block["text"])} if block.get("type") == "text" else block
        for block in blocks
    ]


def as_summary(text: str) -> str:
    """Mark a summary as one, unless its client's own words do."""
    if aside(text).kind == "summary":
        return text
    return f"<{clients.SUMMARY}>\n{text}\n</{clients.SUMMARY}>"


def unrecorded_call(format: Format, call_id: str, result: Message) -> Message:
    """A stand-in for a call of which the log has only the result."""
    if answer := result.get("functionResponse"):
        named = {key: answer[key] for key in ("id", "name") if key in answer}
        return {"role": "model", "parts": [{"functionCall": {**named, "args": {}}}]}
    if result.get("type") == "custom_tool_call_output":
        return {"type": "custom_tool_call", "call_id": call_id, "name": NO_CALL, "input": ""}
    return format.exchange(call_id, NO_CALL, "", {})[0]


def checked(node: Node) -> Message:
    """A message, item or block that passes whole, once the fields that CarryOn reads are sound."""
    kind = node.text("type")
    for key in _STRINGS.get(kind, ()):
        node.need(key, str)
    node.get("call_id", str)
    if node.text("role") == "tool":
        node.need("tool_call_id", str)
    for part in node.children("parts"):
        part.child("functionCall").text("name")
        part.child("functionResponse").text("name")
    for call in node.children("tool_calls"):
        call.need("id", str)
    # Other types, such as a server tool's result, give `content` a shape of their own.
    if "role" in node.data or kind == "tool_result":
        for block in node.parts("content"):
            checked(block)
    return node.data


def plausible(*usages: Usage) -> list[Usage]:
    """Clients write zeros where the provider reported nothing. An impossible count says as little."""
    return [usage for usage in usages if 0 < usage.prompt < _MOST_TOKENS]


def provider_usage(usage: Node) -> list[Usage]:
    """Each run of the model in a `usage` object, as the provider sent it."""
    return plausible(*runs_of(usage.data))
