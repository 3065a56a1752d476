"""OpenAI Chat Completions, and the many servers that copy it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from carryon.core.messages import Json, Media, Part, Role, ToolCall
from carryon.core.usage import UsageNames
from carryon.wire import blocks
from carryon.wire.blocks import BlockReader, Progress, Thought

NAME = "chat"
KEY = "messages"
TEXT = "text"
PROMPT_KEYS: tuple[str, ...] = ("tools",)
REPLY_LIMITS: tuple[str, ...] = ("max_tokens", "max_completion_tokens")
PREFILLS = SPLITS_REPLIES = ALTERNATES = False
# Each server words it in its own way.
_TOO_LONG = (
    r"context[ _](?:length|size|limit)",  # OpenAI, vLLM, SGLang, llama.cpp, Ollama and most others
    r"maximum (?:prompt|model) length",  # xAI, vLLM
    r"max_tokens must be at least 1, got -",  # vLLM, which took the prompt from the window
    r"exceeds the maximum allowed (?:input )?length",  # SGLang
    r"exceeded model token limit|input token length too long",  # Kimi
    r"prompt exceeds max length|prompt too long|more than max tokens allowed",  # Z.ai
    r"prompt token count of \d+ exceeds|model_max_prompt_tokens_exceeded",  # Copilot
    r"range of input length should be",  # Qwen
    r"reduce the length of the messages",  # Groq
)
_BEFORE_WINDOW = (
    r"maximum (?:context|prompt|model) length (?:is|of) ",
    r"context (?:size|length) (?:\(|is only |is )",
    r"maximum allowed (?:input )?length (?:\(|of )",
    r"model token limit: ",
    r"input length should be \[1, ",
    r"n_ctx\W{1,4}",
)
TOO_LONG = re.compile("|".join(_TOO_LONG), re.I)
WINDOW = re.compile(rf"(?:{'|'.join(_BEFORE_WINDOW)})(\d{{3,9}})", re.I)
USAGE = UsageNames(
    sign="prompt_tokens",
    prompt=("prompt_tokens",),
    output="completion_tokens",
    cached="prompt_tokens_details.cached_tokens",
    written="prompt_tokens_details.cache_write_tokens",
    reasoning="completion_tokens_details.reasoning_tokens",
)

# Where Google's own endpoint puts a thought signature, and where LiteLLM does.
_SIGNATURES = (
    "extra_content.google.thought_signature",
    "provider_specific_fields.thought_signature",
)


def endpoint(path: str) -> str | None:
    return "call" if path.endswith("/chat/completions") else None


def error(kind: str, text: str, status: int) -> Json:
    return {"error": {"type": kind, "message": text, "param": None, "code": None}}


def progress(event: Json) -> Progress:
    choices = [choice for choice in event.get("choices") or () if not choice.get("index")]
    if not choices:
        return Progress()
    said = choices[0].get("delta") or choices[0].get("message") or {}
    return Progress(
        blocks.text_in(said.get("content")),
        calls=bool(said.get("tool_calls") or said.get("function_call")),
        ends=choices[0].get("finish_reason") == "stop",
    )


def is_partial(request: Mapping[str, Any]) -> bool:
    return False


def opens_with_prompt(messages: Sequence[Json]) -> bool:
    return bool(messages) and messages[0].get("role") in ("system", "developer")


def suits(request: Mapping[str, Any], messages: Sequence[Json]) -> bool:
    if opens_with_prompt(messages):
        return "type" not in messages[0]
    return any("function" in tool for tool in blocks.objects_in(request.get("tools")))


def tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parameters": schema}
    return {"type": "function", "function": function}


def _field(block: Json, name: str, *keys: str) -> Any:
    """`block[name]` or, where that is an object, the first of its `keys` that has a value."""
    inner = block.get(name)
    return next(filter(None, map(inner.get, keys)), "") if isinstance(inner, dict) else inner


def _audio(block: Json) -> list[Part]:
    mime = f"audio/{_field(block, 'input_audio', 'format')}"
    return blocks.media(block, f"data:{mime};base64,{_field(block, 'input_audio', 'data')}", False)


READERS: dict[str, BlockReader] = {
    "text": lambda block: blocks.text(block.get("text")),
    "refusal": lambda block: blocks.text(block.get("refusal")),
    "image_url": lambda block: blocks.media(block, _field(block, "image_url", "url")),
    "file": lambda b: blocks.media(b, _field(b, "file", "file_data", "file_id"), image=False),
    "input_audio": _audio,
}


def owns(message: Json) -> bool:
    makes_calls = message.get("tool_calls") or message.get("function_call")
    if makes_calls or message.get("role") in ("tool", "function"):
        return True
    kinds = map(blocks.type_of, blocks.blocks_of(message.get("content")))
    return any(kind in ("image_url", "file", "input_audio") for kind in kinds)


def read(message: Json, role: Role) -> tuple[Role, list[Part]]:
    parts = blocks.read_blocks(message.get("content"), READERS)
    if message.get("role") in ("tool", "function"):
        return "tool", [blocks.result_of(message.get("tool_call_id") or "", parts)]
    calls = blocks.objects_in(message.get("tool_calls"))
    if message.get("function_call"):
        calls.append({"function": message["function_call"]})
    for call in calls:
        kind = "custom" if call.get("custom") else "function"
        arguments = blocks.arguments_of(_field(call, kind, "arguments", "input"))
        parts.append(ToolCall(str(call.get("id", "")), str(_field(call, kind, "name")), arguments))
    return role, parts


def thinking_of(block: Json) -> Thought:
    """One of Anthropic's thinking blocks, which gateways pass on in this format too."""
    sealed = block.get("signature") or block.get("data") or ""
    return Thought(str(block.get("thinking", "")), str(sealed), bound=True)


def _detail(detail: Json) -> Thought:
    """One of OpenRouter's. A signature that names no format is taken for Claude's, the strictest."""
    text = detail.get("text") or detail.get("summary") or ""
    sealed = detail.get("signature") or detail.get("data") or ""
    format = str(detail.get("format") or "unknown")
    is_claudes = format.startswith("anthropic") or (format == "unknown" and "signature" in detail)
    return Thought(str(text), str(sealed), bound=bool(sealed) and is_claudes)


def _signatures(message: Json) -> list[Thought]:
    """Gemini's, which stay valid as long as their own call is unchanged."""
    holders = (message, *blocks.objects_in(message.get("tool_calls")))
    found = (blocks.field(holder, path) for holder in holders for path in _SIGNATURES)
    return [Thought("", sealed) for sealed in found if sealed and isinstance(sealed, str)]


def thoughts(message: Json) -> list[Thought]:
    """A gateway may give the same reasoning in several fields, so only the fullest is read."""
    if thinking := blocks.objects_in(message.get("thinking_blocks")):
        return list(map(thinking_of, thinking))
    if details := blocks.objects_in(message.get("reasoning_details")):
        return list(map(_detail, details))
    if sealed := message.get("reasoning_opaque"):  # Copilot's, which doesn't say whose it is
        return [Thought(str(message.get("reasoning_text") or ""), str(sealed), bound=True)]
    text = message.get("reasoning_content") or message.get("reasoning")
    return _signatures(message) or ([Thought(text)] if isinstance(text, str) else [])


def lasts(message: Json) -> bool:
    return False


def residue(steps: Sequence[Sequence[Json]]) -> list[Json]:
    return []


def insert(
    view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
) -> None:
    block = blocks.marked({"type": "text", "text": text}, cache)
    content = [block, *(item.block for item in media)] if media or cache else text
    view.append({"role": "user", "content": content})


def resume(view: list[Json], tail: Sequence[Json]) -> None:
    view += tail


def system_message(text: str) -> Json:
    return {"role": "system", "content": text}


def reply(text: str) -> Json:
    return {"role": "assistant", "content": text}


def exchange(call_id: str, tool: str, result: str, like: Json) -> list[Json]:
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": "{}"}}
    made: Json = {"role": "assistant", "content": None, "tool_calls": [call]}
    if like.get("reasoning_content"):  # some servers that give it refuse a call without it
        made["reasoning_content"] = "I need the quoted output."
    return [made, {"role": "tool", "tool_call_id": call_id, "content": result}]


def stand_ins(reply: Json, text: str) -> dict[str, Json | None]:
    ids = [call["id"] for call in reply.get("tool_calls") or []]
    return {id: {"role": "tool", "tool_call_id": id, "content": text} for id in ids}


def results_in(message: Json) -> tuple[dict[str, Json], Json | None]:
    if message.get("role") == "tool":
        return {message["tool_call_id"]: message}, None
    return {}, message


def whole_reply(parts: Sequence[Json]) -> list[Json]:
    return list(parts)


def after_reply(results: Sequence[Json], others: Sequence[Json]) -> list[Json]:
    return [*results, *others]
