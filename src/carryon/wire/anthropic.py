"""Anthropic Messages.

Roles alternate, and a system message stands between a user message and the reply to it. So text
that CarryOn adds joins the user turn before it, and is never a message after a system message.
"""

from collections.abc import Sequence
from typing import Any

from carryon.core.messages import Json, Media, Part, Role, Text, ToolCall, ToolResult
from carryon.core.usage import UsageNames
from carryon.wire import blocks, chat
from carryon.wire.blocks import BlockReader, blocks_of, type_of, without

NAME = "anthropic"
PREFILLS = True  # a history that ends in a reply asks the model to go on with that reply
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
_TOOL_CHANGES = ("tool_addition", "tool_removal")


def _attachment(block: Json) -> list[Part]:
    source = block.get("source")
    if not isinstance(source, dict) or source.get("type") in ("content", "text"):
        return [blocks.opaque(block)]
    data = source.get("data") or source.get("url") or source.get("file_id")
    mime = source.get("media_type", "") if "data" in source else ""
    sent = without(block, "cache_control")
    return [Media("image" if block["type"] == "image" else "document", str(mime), str(data), sent)]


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
    return "tool" if role == "user" and ToolResult in map(type, parts) else role, parts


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
            if kind in _TOOL_CHANGES:
                changes.append(without(block, "cache_control"))
            elif (
                kind == "compaction"
                or _loads_tool(block)
                or (kind.endswith("tool_use") and block.get("id") in loading)
            ):
                if not kept or kept[-1]["role"] != role:
                    kept.append({"role": role, "content": []})
                kept[-1]["content"].append(without(block, "cache_control"))
    if kept and kept[-1]["role"] == "user":
        # A call without its thinking is only valid once its tool round has ended.
        kept.append({"role": "assistant", "content": [{"type": "text", "text": "Tools loaded."}]})
    return kept + ([{"role": "system", "content": changes}] if changes else [])


def _joined(first: Json, second: Json) -> Json:
    content = blocks_of(first.get("content")) + blocks_of(second.get("content"))
    return {**second, **first, "content": content}


def _add(view: list[Json], message: Json) -> None:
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
    if cache:
        content[-1] = {**content[-1], "cache_control": cache}
    _add(view, {"role": "user", "content": content})


def resume(view: list[Json], tail: Sequence[Json]) -> None:
    lead = next(
        (n for n, m in enumerate(tail) if m.get("role") not in ("user", "system")), len(tail)
    )
    for message in tail[:lead]:
        _add(view, message)
    view += tail[lead:]


def tool(name: str, description: str, schema: Json) -> Json:
    return {"name": name, "description": description, "input_schema": schema}
