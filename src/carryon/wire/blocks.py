"""What the three formats' readers share."""

from collections.abc import Callable, Iterable
from typing import Any

from carryon.core.messages import Json, Media, Opaque, Part, Text, ToolResult
from carryon.core.text import as_json, json_or_text

type BlockReader = Callable[[Json], Iterable[Part]]
_SPELLING = {"id", "status", "cache_control", "created_by"}


def blocks_of(content: Any) -> list[Any]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return list(content) if isinstance(content, list | tuple) else [content] if content else []


def type_of(block: Any) -> str:
    return str(block.get("type", "")) if isinstance(block, dict) else ""


def without(block: Json, *keys: str) -> Json:
    return {key: value for key, value in block.items() if key not in keys}


def opaque(block: Any) -> Opaque:
    if isinstance(block, dict):
        block = {k: v for k, v in block.items() if k not in _SPELLING and v is not None}
    return Opaque(block)


def text(value: Any) -> list[Part]:
    return [Text(str(value))] if value else []


def media(block: Json, url: Any, image: bool = True) -> list[Part]:
    """An attachment that is given as a URL, which may be a `data:` one, or as a file id."""
    mime, data = "", str(url)
    if data.startswith("data:"):
        mime, _, data = data.removeprefix("data:").partition(";base64,")
    return [Media("image" if image else "document", mime, data, without(block, "cache_control"))]


def arguments_of(value: Any) -> Json:
    value = json_or_text(value) if isinstance(value, str) else value
    return value if isinstance(value, dict) else {"input": value} if value else {}


def result_of(call: Any, parts: Iterable[Part], error: bool | None = None) -> ToolResult:
    parts = list(parts)
    texts = [
        p.text if isinstance(p, Text) else as_json(p.value)
        for p in parts
        if isinstance(p, Text | Opaque)
    ]
    return ToolResult(
        str(call), "\n".join(texts), tuple(p for p in parts if isinstance(p, Media)), error
    )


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
