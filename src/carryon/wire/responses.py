"""OpenAI Responses."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from carryon.core.messages import Json, Media, Part, Role, ToolCall
from carryon.core.usage import UsageNames
from carryon.wire import blocks, chat
from carryon.wire.blocks import BlockReader, Progress, Thought

NAME = "responses"
KEY = "input"
TEXT = "input_text"
PROMPT_KEYS: tuple[str, ...] = ("instructions", "tools")
REPLY_LIMITS: tuple[str, ...] = ("max_output_tokens",)
PREFILLS = ALTERNATES = False
SPLITS_REPLIES = True
TOO_LONG = re.compile(r"context_length_exceeded|context[ _]window", re.I)
WINDOW = re.compile(r"limit of (\d{4,9})", re.I)
USAGE = UsageNames(
    sign="input_tokens_details",
    prompt=("input_tokens",),
    output="output_tokens",
    cached="input_tokens_details.cached_tokens",
    written="input_tokens_details.cache_write_tokens",
    written_long="input_tokens_details.cache_write_tokens_details.ttl_12h_tokens",
    reasoning="output_tokens_details.reasoning_tokens",
)
error, resume, after_reply = chat.error, chat.resume, chat.after_reply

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


# The calls that a client must answer, each with the type of its result.
_ANSWERS = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "local_shell_call": "function_call_output",
}


def endpoint(path: str) -> str | None:
    if path.endswith("/responses/input_tokens"):
        return "count"
    return "call" if path.endswith(("/responses", "/responses/compact")) else None


def progress(event: Json) -> Progress:
    """Some servers leave the output out of a stream's last event, so its items are read singly."""
    kind = blocks.type_of(event)
    if kind == "response.output_item.done":
        items, ends = [event["item"]], False
    elif event.get("object") == "response":
        items, ends = event["output"], event.get("status") == "completed"
    else:
        return Progress(ends=kind == "response.completed")
    said = [item["content"] for item in items if blocks.type_of(item) == "message"]
    calls = any(item.get("call_id") for item in items)
    return Progress("\n".join(map(blocks.text_in, said)), calls, ends)


def is_partial(request: Mapping[str, Any]) -> bool:
    continues = request.get("previous_response_id") or request.get("conversation")
    return bool(continues) or isinstance(request.get(KEY), str)


def suits(request: Mapping[str, Any], messages: Sequence[Json]) -> bool:
    return chat.opens_with_prompt(messages) and "type" in messages[0]


def tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", **function, "strict": False}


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
    is_summary = kind in ("compaction", "compaction_summary")
    return "user" if is_summary else "system", [blocks.opaque(item)]


def _call(item: Json, kind: str, call: str) -> list[Part]:
    given = map(item.get, ("arguments", "input", "action", "operation", "code", "queries"))
    name = str(item.get("name") or kind.removesuffix("_call"))
    arguments = blocks.arguments_of(next(filter(None, given), None))
    parts: list[Part] = [ToolCall(call, name, arguments)]
    if item.get("actions"):  # several on a screen, in one call
        parts = [ToolCall(call, name, {"actions": item["actions"]}, hashed=arguments)]
    if not call:  # the provider ran it, and the item holds whatever it returned
        output = item.get("output") or item.get("outputs") or item.get("results")
        made = []
        if kind == "image_generation_call" and item.get("result"):
            made = _image({"image_url": f"data:image/png;base64,{item['result']}"})
        parts.append(blocks.result_of(call, [*blocks.read_blocks(output, READERS), *made]))
    return parts


def thoughts(item: Json) -> list[Thought]:
    if blocks.type_of(item) != "reasoning":
        return []
    texts = [str(block.get("text", "")) for block in blocks.objects_in(item.get("content"))]
    return [Thought("\n".join(texts), str(item.get("encrypted_content") or ""))]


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
    content[-1] = blocks.marked(content[-1], cache)
    view.append({"type": "message", "role": "user", "content": content})


def system_message(text: str) -> Json:
    content = [{"type": "input_text", "text": text}]
    return {"type": "message", "role": "developer", "content": content}


def reply(text: str) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "content": content}


def exchange(call_id: str, tool: str, result: str, like: Json) -> list[Json]:
    return [
        {"type": "function_call", "call_id": call_id, "name": tool, "arguments": "{}"},
        {"type": "function_call_output", "call_id": call_id, "output": result},
    ]


def stand_ins(reply: Json, text: str) -> dict[str, Json | None]:
    id, kind = reply.get("call_id"), _ANSWERS.get(blocks.type_of(reply))
    if not id:
        return {}
    return {id: {"type": kind, "call_id": id, "output": text} if kind else None}


def results_in(item: Json) -> tuple[dict[str, Json], Json | None]:
    if item.get("call_id"):
        return {item["call_id"]: item}, None
    return {}, item


def whole_reply(parts: Sequence[Json]) -> list[Json]:
    items = list(parts)
    # Reasoning is valid only with the item after it, which an interrupted reply lacks.
    while items and blocks.type_of(items[-1]) == "reasoning":
        items.pop()
    return items
