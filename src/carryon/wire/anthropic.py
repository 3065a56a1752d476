"""Anthropic Messages, which Vertex and Bedrock take too.

Roles alternate, and a system message stands between a user message and the reply to it. So text
that CarryOn adds joins the user turn before it, and is never a message after a system message.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from carryon.core.messages import Json, Media, Part, Role, Text, ToolCall, ToolResult
from carryon.core.usage import UsageNames
from carryon.wire import blocks, chat
from carryon.wire.blocks import BlockReader, Progress, Thought, blocks_of, type_of, unmarked

NAME = "anthropic"
KEY = "messages"
TEXT = "text"
PROMPT_KEYS: tuple[str, ...] = ("system", "tools")
REPLY_LIMITS: tuple[str, ...] = ("max_tokens",)
PREFILLS = SPLITS_REPLIES = ALTERNATES = True
TOO_LONG = re.compile(r"(?:prompt|input) is too long|request_too_large|context limit", re.I)
WINDOW = re.compile(r"(?:context limit: \d+ \+ \d+ > |> (?=\d+ maximum))(\d{1,9})", re.I)
UNBOUND = re.compile(r"bound to a different conversation|invalid `?signature`? in", re.I)
USAGE = UsageNames(
    sign="input_tokens",
    prompt=("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    output="output_tokens",
    cached="cache_read_input_tokens",
    written="cache_creation_input_tokens",
    written_long="cache_creation.ephemeral_1h_input_tokens",
    reasoning="output_tokens_details.thinking_tokens",
)
THINKING = ("thinking", "redacted_thinking")
# Anthropic's own paths, Vertex's and Bedrock's.
_CALLS = (
    "/messages", ":rawPredict", ":streamRawPredict", "/invoke", "/invoke-with-response-stream",
)  # fmt: skip
_COUNTS = ("/messages/count_tokens", "/count-tokens:rawPredict")
_FINISHED = ("end_turn", "stop_sequence")
_TOOL_CHANGES = ("tool_addition", "tool_removal")


def endpoint(path: str) -> str | None:
    if "/threads/" in path or "/chat/completions/" in path:  # OpenAI keeps messages under these
        return None
    if path.endswith(_COUNTS):
        return "count"
    return "call" if path.endswith(_CALLS) else None


def error(kind: str, text: str, status: int) -> Json:
    return {"type": "error", "error": {"type": kind, "message": text}}


def progress(event: Json) -> Progress:
    delta = event.get("delta") if type_of(event).endswith("_delta") else None
    if delta:
        return Progress(delta.get("text", ""), ends=delta.get("stop_reason") in _FINISHED)
    if reason := event.get("stop_reason"):
        return Progress(blocks.text_in(event["content"]), ends=reason in _FINISHED)
    return Progress(calls=type_of(event.get("content_block")) == "tool_use")


def is_partial(request: Mapping[str, Any]) -> bool:
    thread = request.get("thread")
    return isinstance(thread, Mapping) and thread.get("type") == "continue"


def suits(request: Mapping[str, Any], messages: Sequence[Json]) -> bool:
    has_tools = bool(blocks.objects_in(request.get("tools")))
    return has_tools or any(key in request for key in ("system", "thinking", "anthropic_version"))


def tool(name: str, description: str, schema: Json) -> Json:
    return {"name": name, "description": description, "input_schema": schema}


def _attachment(block: Json) -> list[Part]:
    source = block.get("source")
    if not isinstance(source, dict) or source.get("type") in ("content", "text"):
        return [blocks.opaque(block)]
    data = source.get("data") or source.get("url") or source.get("file_id")
    mime = source.get("media_type", "") if "data" in source else ""
    is_image = block["type"] == "image"
    return [Media("image" if is_image else "document", str(mime), str(data), unmarked(block))]


def _call(block: Json) -> list[Part]:
    arguments = blocks.arguments_of(block.get("input"))
    return [ToolCall(str(block.get("id")), str(block.get("name")), arguments)]


def _result(block: Json) -> list[Part]:
    parts = blocks.read_blocks(block.get("content"), _IN_RESULTS)
    return [blocks.result_of(block.get("tool_use_id"), parts, bool(block.get("is_error")))]


_IN_RESULTS: dict[str, BlockReader] = {
    "text": chat.READERS["text"],
    "image": _attachment,
    "document": _attachment,
    "web_search_result": lambda block: [Text(f"{block.get('title')} {block.get('url')}")],
}
_SERVER_TOOLS = (
    "web_search", "web_fetch", "code_execution", "bash_code_execution",
    "text_editor_code_execution", "tool_search", "mcp",
)  # fmt: skip
READERS: dict[str, BlockReader] = {
    **_IN_RESULTS,
    **dict.fromkeys(("tool_use", "server_tool_use", "mcp_tool_use"), _call),
    **dict.fromkeys(("tool_result", *(f"{name}_tool_result" for name in _SERVER_TOOLS)), _result),
    **dict.fromkeys(THINKING, lambda block: []),
}
_OWN_BLOCKS = {*READERS, *_TOOL_CHANGES, "compaction"} - {"text"}


def owns(message: Json) -> bool:
    return any(type_of(block) in _OWN_BLOCKS for block in blocks_of(message.get("content")))


def read(message: Json, role: Role) -> tuple[Role, list[Part]]:
    parts = blocks.read_blocks(message.get("content"), READERS)
    if role == "user" and ToolResult in map(type, parts):
        return "tool", parts
    return role, parts


def thoughts(message: Json) -> list[Thought]:
    content = blocks_of(message.get("content"))
    return [chat.thinking_of(block) for block in content if type_of(block) in THINKING]


def settings_of(message: Json) -> Json | None:
    config = message.get("output_config")
    return {"output_config": config} if config else None


def _loads_tool(block: Any) -> bool:
    if type_of(block) == "tool_result":
        return "tool_reference" in map(type_of, blocks_of(block.get("content")))
    return type_of(block) == "tool_search_tool_result"


def lasts(message: Json) -> bool:
    content = blocks_of(message.get("content"))
    return any(_loads_tool(b) or type_of(b) in (*_TOOL_CHANGES, "compaction") for b in content)


def residue(steps: Sequence[Sequence[Json]]) -> list[Json]:
    """Compaction blocks, and the calls and system blocks that loaded tools, without thinking."""
    kept: list[Json] = []
    changes: list[Json] = []
    for messages in steps:
        content = [(m.get("role"), b) for m in messages for b in blocks_of(m.get("content"))]
        loading = {block.get("tool_use_id") for _, block in content if _loads_tool(block)}
        for role, block in content:
            kind = type_of(block)
            is_loading_call = kind.endswith("tool_use") and block.get("id") in loading
            if kind in _TOOL_CHANGES:
                changes.append(unmarked(block))
            elif kind == "compaction" or is_loading_call or _loads_tool(block):
                if not kept or kept[-1]["role"] != role:
                    kept.append({"role": role, "content": []})
                kept[-1]["content"].append(unmarked(block))
    if kept and kept[-1]["role"] == "user":
        # A call without its thinking is only valid once its tool round has ended.
        kept.append(reply("Tools loaded."))
    if changes:
        kept.append({"role": "system", "content": changes})
    return kept


def _joined(first: Json, second: Json) -> Json:
    content = blocks_of(first.get("content")) + blocks_of(second.get("content"))
    if first.get("role") == "system":  # of their settings, the later hold
        return {**first, **second, "content": content}
    return {**second, **first, "content": content}


def _add(view: list[Json], message: Json) -> None:
    """Add a message where the order of roles allows it, joined to any neighbour of its role."""
    at = len(view)
    while message["role"] == "user" and at and view[at - 1].get("role") == "system":
        at -= 1
    if at and view[at - 1].get("role") == message["role"]:
        view[at - 1] = _joined(view[at - 1], message)
    else:
        view.insert(at, message)
    if len(view) > 1 and view[-1].get("role") == view[-2].get("role") == "system":
        view[-2:] = [_joined(view[-2], view[-1])]


def insert(
    view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
) -> None:
    content = [{"type": "text", "text": text}, *(item.block for item in media)]
    content[-1] = blocks.marked(content[-1], cache)
    _add(view, {"role": "user", "content": content})


def resume(view: list[Json], tail: Sequence[Json]) -> None:
    opening = list(takewhile(lambda message: message.get("role") in ("user", "system"), tail))
    for message in opening:
        _add(view, message)
    view += tail[len(opening) :]


def system_message(text: str) -> Json:
    return {"role": "system", "content": blocks_of(text)}


def reply(text: str) -> Json:
    return {"role": "assistant", "content": blocks_of(text)}


def exchange(call_id: str, tool: str, result: str, like: Json) -> list[Json]:
    call = {"type": "tool_use", "id": call_id, "name": tool, "input": {}}
    answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]


def _sendable(message: Json) -> list[Json]:
    """A message's blocks, without the blank text that the API refuses."""
    content = blocks_of(message.get("content"))
    return [block for block in content if type_of(block) != "text" or block["text"].strip()]


def _with_blocks(message: Json, content: list[Json]) -> Json:
    is_unchanged = isinstance(message["content"], str)
    return message if is_unchanged else {**message, "content": content}


def stand_ins(reply: Json, text: str) -> dict[str, Json | None]:
    ids = [block["id"] for block in _sendable(reply) if type_of(block) == "tool_use"]
    return {id: {"type": "tool_result", "tool_use_id": id, "content": text} for id in ids}


def results_in(message: Json) -> tuple[dict[str, Json], Json | None]:
    results: dict[str, Json] = {}
    rest = []
    for block in _sendable(message):
        if type_of(block) == "tool_result":
            results.setdefault(block["tool_use_id"], block)
        else:
            rest.append(block)
    return results, _with_blocks(message, rest) if rest else None


def whole_reply(parts: Sequence[Json]) -> list[Json]:
    content = [block for part in parts for block in _sendable(part)]
    if not content:
        return []
    if len(parts) == 1:
        return [_with_blocks(parts[0], content)]
    return [{"role": "assistant", "content": content}]


def after_reply(results: Sequence[Json], others: Sequence[Json]) -> list[Json]:
    users = [message for message in others if message["role"] == "user"]
    rest = [message for message in others if message["role"] != "user"]
    if results or len(users) > 1:
        said = [block for message in users for block in _sendable(message)]
        users = [{"role": "user", "content": [*results, *said]}]
    return users + rest
