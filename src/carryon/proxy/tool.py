"""CarryOn's tools in MCP's terms. `mcp` serves them on standard input, and `mcp_messages` in the proxy."""

from collections.abc import Mapping
from typing import Any

from carryon import recall
from carryon.context import Context
from carryon.core.messages import Json
from carryon.recall import Recalled
from carryon.runtime import remembering

NO_TOOL = "there is no such tool"
_RECALL: Json = {
    "name": "recall",
    "description": recall.DESCRIPTION,
    "inputSchema": recall.SCHEMA,
    "annotations": {"readOnlyHint": True, "openWorldHint": False},
}
_PERSONAL: list[Json] = [
    _RECALL | {"description": recall.PERSONAL_DESCRIPTION, "inputSchema": recall.PERSONAL_SCHEMA},
    {
        "name": "remember",
        "description": remembering.DESCRIPTION,
        "inputSchema": remembering.SCHEMA,
        "annotations": {"destructiveHint": False, "openWorldHint": False},
    },
]


def definitions(context: Context) -> list[Json]:
    return _PERSONAL if context.is_personal else [_RECALL]


def call(context: Context, name: str, arguments: Mapping[str, Any], caller: str) -> Json:
    answers = {"recall": context.answer_recall, "remember": context.answer_remember}
    recalled = (
        answers[name](arguments, caller=caller) if name in answers else Recalled.failure(NO_TOOL)
    )
    pictures = (item for item in recalled.images if item.kind == "image" and item.mime)
    images = [{"type": "image", "data": item.data, "mimeType": item.mime} for item in pictures]
    text = {"type": "text", "text": recalled.encode(errors="replace").decode()}
    return {"content": [text, *images], "isError": recalled.failed}
