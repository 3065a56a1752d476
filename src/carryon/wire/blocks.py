"""What the formats share: content blocks, and the cache marks on them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from carryon.core.messages import Json, Media, Opaque, Part, Text, ToolResult
from carryon.core.text import as_json, json_or_text

type BlockReader = Callable[[Json], Iterable[Part]]
_SPELLING = {"id", "status", "cache_control", "created_by"}  # left out of an unknown block's hash
_CACHE_KEYS = ("cache_control", "prompt_cache_breakpoint")  # Anthropic's, and OpenAI's


class Thought(NamedTuple):
    """Reasoning in a reply."""

    text: str
    sealed: str = ""  # a signature or an encrypted copy, from which the provider restores it
    bound: bool = False  # the provider refuses it if anything before it has changed


class Progress(NamedTuple):
    """What a response, or one event of its stream, adds to a reply."""

    text: str = ""
    calls: bool = False  # it calls one of the client's tools
    ends: bool = False  # the model has finished, and wasn't cut off


def blocks_of(content: Any) -> list[Any]:
    if not content:
        return []
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return list(content) if isinstance(content, list | tuple) else [content]


def objects_in(content: Any) -> list[Json]:
    return [block for block in blocks_of(content) if isinstance(block, dict)]


def text_in(content: Any) -> str:
    return "\n".join(block["text"] for block in objects_in(content) if "text" in block)


def type_of(block: Any) -> str:
    return str(block.get("type", "")) if isinstance(block, dict) else ""


def field(holder: Any, path: str) -> Any:
    """A field of JSON or of an SDK's object, or None. A dot leads into an inner object."""
    for name in path.split("."):
        holder = holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)
    return holder


def without(block: Json, *keys: str) -> Json:
    return {key: value for key, value in block.items() if key not in keys}


def unmarked(block: Json) -> Json:
    return without(block, *_CACHE_KEYS)


def marked(block: Json, mark: Json | None) -> Json:
    """Gateways take Anthropic's marks in OpenAI's formats, so a mark's own shape says whose it is."""
    if not mark:
        return block
    is_openais = isinstance(mark, dict) and "mode" in mark
    return {**block, "prompt_cache_breakpoint" if is_openais else "cache_control": mark}


def cache_marks(message: Json) -> list[Json]:
    """Those on a message, on its blocks, and on the blocks within its results."""
    content = objects_in(message.get("content") or message.get("output"))
    inner = [block for outer in content for block in objects_in(outer.get("content"))]
    holders = (*inner, *content, message)
    return [holder[key] for holder in holders for key in _CACHE_KEYS if holder.get(key)]


def says_nothing(message: Json) -> bool:
    fields = ("content", "parts", "tool_calls", "function_call", "refusal", "audio")
    return "role" in message and not any(map(message.get, fields))


def opaque(block: Any) -> Opaque:
    if isinstance(block, dict):
        block = {k: v for k, v in block.items() if k not in _SPELLING and v is not None}
    return Opaque(block)


def text(value: Any) -> list[Part]:
    return [Text(str(value))] if value else []


def media(block: Json, url: Any, image: bool = True) -> list[Part]:
    """An attachment that is given as a URL, which may be a `data:` one, or as a file id."""
    spelled, mime, start = str(url), "", 0
    if spelled.startswith("data:"):
        mime, _, data = spelled.removeprefix("data:").partition(";base64,")
        start = len(spelled) - len(data)
    return [Media("image" if image else "document", mime, spelled, unmarked(block), start)]


def arguments_of(value: Any) -> Json:
    value = json_or_text(value) if isinstance(value, str) else value
    if isinstance(value, dict):
        return value
    return {"input": value} if value else {}


def result_of(call: Any, parts: Iterable[Part], error: bool | None = None) -> ToolResult:
    texts, attachments = [], []
    for part in parts:
        if isinstance(part, Text):
            texts.append(part.text)
        elif isinstance(part, Opaque):
            texts.append(as_json(part.value))
        elif isinstance(part, Media):
            attachments.append(part)
    return ToolResult(str(call), "\n".join(texts), tuple(attachments), error)


def read_blocks(content: Any, readers: dict[str, BlockReader]) -> list[Part]:
    parts: list[Part] = []
    for block in blocks_of(content):
        if isinstance(block, str):
            parts += text(block)
        elif reader := readers.get(type_of(block)):
            parts += reader(block)
        else:
            parts.append(opaque(block))
    return parts
