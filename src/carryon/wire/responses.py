"""OpenAI Responses."""

from collections.abc import Sequence

from carryon.core.messages import Json, Media, Part, Role, ToolCall
from carryon.core.usage import UsageNames
from carryon.wire import blocks, chat
from carryon.wire.blocks import BlockReader

NAME = "responses"
PREFILLS = False
USAGE = UsageNames(
    sign="input_tokens_details",
    prompt=("input_tokens",),
    output="output_tokens",
    cached="input_tokens_details.cached_tokens",
    written="input_tokens_details.cache_write_tokens",
    written_long="input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
    reasoning="output_tokens_details.reasoning_tokens",
)
resume = chat.resume

# Items that the provider reads its own state from: a summary, loaded tools, settings.
_LASTING = {
    "compaction",
    "compaction_summary",
    "tool_search_call",
    "tool_search_output",
    "additional_tools",
    "mcp_list_tools",
    "configuration_update",
}


def _image(block: Json) -> list[Part]:
    image = {"detail": "auto", **block, "type": "input_image"}
    return blocks.media(image, block.get("image_url") or block.get("file_id"))


READERS: dict[str, BlockReader] = {
    **chat.READERS,
    "input_text": chat.READERS["text"],
    "output_text": chat.READERS["text"],
    "input_image": _image,
    "computer_screenshot": _image,
    "input_file": lambda block: blocks.media(
        block, block.get("file_data") or block.get("file_url") or block.get("file_id"), image=False
    ),
}
_OWN_BLOCKS = READERS.keys() - chat.READERS.keys()


def owns(message: Json) -> bool:
    if "role" not in message or message.get("type", "message") != "message":
        return True
    return any(blocks.type_of(b) in _OWN_BLOCKS for b in blocks.blocks_of(message.get("content")))


def read(item: Json, role: Role) -> tuple[Role, list[Part]]:
    kind = blocks.type_of(item) or "message"
    call = str(item.get("call_id") or "")
    if kind == "message" and "role" in item:
        return role, blocks.read_blocks(item.get("content"), READERS)
    if kind == "reasoning":
        return "agent", []
    if kind == "agent_message":  # from one of Codex's other agents
        said = blocks.result_of("", blocks.read_blocks(item.get("content"), READERS)).text
        return "system", blocks.text(f"<subagent_notification>{item.get('author')}: {said}")
    if kind.endswith("_output") or kind == "mcp_approval_response":
        output = item.get("output", blocks.opaque(item).value)
        return "tool", [blocks.result_of(call, blocks.read_blocks(output, READERS))]
    if kind.endswith("_call"):
        return "agent", _call(item, kind, call)
    if kind in ("program", "mcp_approval_request", "mcp_list_tools"):
        return "agent", [blocks.opaque(item)]
    return "user" if kind in ("compaction", "compaction_summary") else "system", [
        blocks.opaque(item)
    ]


def _call(item: Json, kind: str, call: str) -> list[Part]:
    given = map(item.get, ("arguments", "input", "action", "operation", "code", "queries"))
    name = str(item.get("name") or kind.removesuffix("_call"))
    parts: list[Part] = [ToolCall(call, name, blocks.arguments_of(next(filter(None, given), None)))]
    if not call:  # the provider ran it, and the item holds whatever it returned
        output = item.get("output") or item.get("outputs") or item.get("results")
        made = []
        if kind == "image_generation_call" and item.get("result"):
            made = _image({"image_url": f"data:image/png;base64,{item['result']}"})
        parts.append(blocks.result_of(call, [*blocks.read_blocks(output, READERS), *made]))
    return parts


def lasts(item: Json) -> bool:
    return blocks.type_of(item) in _LASTING


def residue(steps: Sequence[Sequence[Json]]) -> list[Json]:
    kept: list[Json] = []
    for items in steps:
        for at, item in enumerate(items):
            if lasts(item):
                start = at
                while start and items[start - 1].get("type") == "reasoning":
                    start -= 1
                kept += items[start : at + 1]
    return kept


def insert(
    view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
) -> None:
    content = [{"type": "input_text", "text": text}, *(item.block for item in media)]
    view.append({"type": "message", "role": "user", "content": content})


def tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", **function, "strict": False}
