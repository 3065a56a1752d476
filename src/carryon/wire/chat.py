"""OpenAI Chat Completions."""

from collections.abc import Sequence
from typing import Any

from carryon.core.messages import Json, Media, Part, Role, ToolCall
from carryon.core.usage import UsageNames
from carryon.wire import blocks
from carryon.wire.blocks import BlockReader

NAME = "chat"
PREFILLS = False
USAGE = UsageNames(
    sign="prompt_tokens",
    prompt=("prompt_tokens",),
    output="completion_tokens",
    cached="prompt_tokens_details.cached_tokens",
    written="prompt_tokens_details.cache_write_tokens",
    reasoning="completion_tokens_details.reasoning_tokens",
)


def _field(block: Json, name: str, *keys: str) -> Any:
    inner = block.get(name)
    return next(filter(None, map(inner.get, keys)), "") if isinstance(inner, dict) else inner


READERS: dict[str, BlockReader] = {
    "text": lambda block: blocks.text(block.get("text")),
    "refusal": lambda block: blocks.text(block.get("refusal")),
    "image_url": lambda block: blocks.media(block, _field(block, "image_url", "url")),
    "file": lambda b: blocks.media(b, _field(b, "file", "file_data", "file_id"), image=False),
    "input_audio": lambda b: blocks.media(b, _field(b, "input_audio", "data"), image=False),
}


def owns(message: Json) -> bool:
    if (
        message.get("role") in ("tool", "function")
        or message.get("tool_calls")
        or message.get("function_call")
    ):
        return True
    kinds = map(blocks.type_of, blocks.blocks_of(message.get("content")))
    return any(kind in ("image_url", "file", "input_audio") for kind in kinds)


def read(message: Json, role: Role) -> tuple[Role, list[Part]]:
    parts = blocks.read_blocks(message.get("content"), READERS)
    if message.get("role") in ("tool", "function"):
        return "tool", [blocks.result_of(message.get("tool_call_id") or "", parts)]
    calls = [call for call in blocks.blocks_of(message.get("tool_calls")) if isinstance(call, dict)]
    if message.get("function_call"):
        calls.append({"function": message["function_call"]})
    for call in calls:
        kind = "custom" if call.get("custom") else "function"
        arguments = blocks.arguments_of(_field(call, kind, "arguments", "input"))
        parts.append(ToolCall(str(call.get("id", "")), str(_field(call, kind, "name")), arguments))
    return role, parts


def lasts(message: Json) -> bool:
    return False


def residue(steps: Sequence[Sequence[Json]]) -> list[Json]:
    return []


def insert(
    view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
) -> None:
    block: Json = {"type": "text", "text": text} | ({"cache_control": cache} if cache else {})
    content = [block, *(item.block for item in media)] if media or cache else text
    view.append({"role": "user", "content": content})


def resume(view: list[Json], tail: Sequence[Json]) -> None:
    view += tail


def tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}
