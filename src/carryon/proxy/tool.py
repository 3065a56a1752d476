"""The recall tool in MCP's terms, and the few MCP messages that serve it over HTTP.

`carryon mcp` leaves the protocol to the `mcp` library. The proxy can't: that library is an extra,
takes a second to import and serves HTTP only as an ASGI app, while `carryon run` must give every agent
its recall tool from the base install. A server with one tool and no sessions needs only these four
methods. Both servers take `TOOL` and `result` from here.
"""

from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from msgspec import Struct

from carryon import recall
from carryon.core.messages import Json
from carryon.recall import Recalled

PROTOCOLS = ("2025-03-26", "2025-06-18", "2025-11-25")
TOOL: Json = {
    "name": "recall",
    "description": recall.DESCRIPTION,
    "inputSchema": recall.SCHEMA,
    "annotations": {"readOnlyHint": True, "openWorldHint": False},
}


class Params(Struct, rename="camel"):
    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None


class Message(Struct):
    method: str = ""
    id: int | str | None = None
    params: Params | None = None


def result(recalled: Recalled) -> Json:
    pictures = (item for item in recalled.images if item.kind == "image" and item.mime)
    images = [{"type": "image", "data": item.data, "mimeType": item.mime} for item in pictures]
    text = {"type": "text", "text": recalled.encode(errors="replace").decode()}
    return {"content": [text, *images], "isError": recalled.failed}


def respond(message: Message, answer: Callable[[Mapping[str, Any]], Recalled]) -> Json:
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
            outcome = {"tools": [TOOL]}
        case "tools/call" if params.name == TOOL["name"]:
            outcome = result(answer(params.arguments or {}))
        case "tools/call":
            return envelope | {"error": {"code": -32602, "message": "the only tool is `recall`"}}
        case _:
            return envelope | {"error": {"code": -32601, "message": "no such method"}}
    return envelope | {"result": outcome}
