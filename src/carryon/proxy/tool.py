"""CarryOn's tools in MCP's terms, and the few MCP messages that serve them over HTTP.

`carryon mcp` leaves the protocol to the `mcp` library. The proxy can't: that library is an extra,
takes a second to import and serves HTTP only as an ASGI app, while `carryon run` must give every agent
its tools from the base install. A server with no sessions needs only these four methods. Both
servers take `definitions` and `call` from here.
"""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from msgspec import Struct

from carryon import recall
from carryon.context import Context
from carryon.core.messages import Json
from carryon.recall import Recalled
from carryon.runtime import remembering

PROTOCOLS = ("2025-03-26", "2025-06-18", "2025-11-25")
NO_SUCH_METHOD, WRONG_PARAMETERS = -32601, -32602  # JSON-RPC's error codes
_NO_TOOL = "there is no such tool"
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


class Params(Struct, rename="camel"):
    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None


class Message(Struct):
    method: str = ""
    id: int | str | None = None
    params: Params | None = None


def definitions(context: Context) -> list[Json]:
    return _PERSONAL if context.is_personal else [_RECALL]


def call(context: Context, name: str, arguments: Mapping[str, Any], caller: str) -> Json:
    answers = {"recall": context.answer_recall, "remember": context.answer_remember}
    recalled = (
        answers[name](arguments, caller=caller) if name in answers else Recalled.failure(_NO_TOOL)
    )
    pictures = (item for item in recalled.images if item.kind == "image" and item.mime)
    images = [{"type": "image", "data": item.data, "mimeType": item.mime} for item in pictures]
    text = {"type": "text", "text": recalled.encode(errors="replace").decode()}
    return {"content": [text, *images], "isError": recalled.failed}


def respond(message: Message, context: Context, caller: str) -> Json:
    params, envelope = message.params or Params(), {"jsonrpc": "2.0", "id": message.id}
    outcome: Json
    match message.method:
        case "initialize":
            asked = params.protocol_version
            outcome = {
                "protocolVersion": asked if asked in PROTOCOLS else PROTOCOLS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "carryon", "version": version("carryon-runtime")},
            }
        case "ping":
            outcome = {}
        case "tools/list":
            outcome = {"tools": definitions(context)}
        case "tools/call" if any(params.name == tool["name"] for tool in definitions(context)):
            outcome = call(context, params.name, params.arguments or {}, caller)
        case "tools/call":
            return envelope | {"error": {"code": WRONG_PARAMETERS, "message": _NO_TOOL}}
        case _:
            return envelope | {"error": {"code": NO_SUCH_METHOD, "message": "no such method"}}
    return envelope | {"result": outcome}
