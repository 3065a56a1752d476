"""The few MCP messages that serve CarryOn's tools with no sessions, in the proxy and in Codex's plugin.

`carryon mcp` leaves the protocol to the `mcp` library. The proxy can't: that library is an extra with
a web framework of its own and takes a second to import, while `carryon run` must give every agent its
tools from the base install. The tests hold this module to that library's client.

Older revisions open with a handshake. From 2026-07-28 on there is none: each request names its revision.
"""

from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from typing import Any, NamedTuple

from msgspec import Struct, field

from carryon.context import Context
from carryon.core.messages import Json
from carryon.proxy import tool

WITH_HANDSHAKE = ("2025-03-26", "2025-06-18", "2025-11-25")
WITHOUT_HANDSHAKE = ("2026-07-28",)
NO_SUCH_METHOD, WRONG_PARAMETERS = -32601, -32602  # JSON-RPC's error codes
HEADER_MISMATCH, UNKNOWN_REVISION = -32020, -32022  # and MCP's own
_REVISION = "io.modelcontextprotocol/protocolVersion"
_SERVER = "io.modelcontextprotocol/serverInfo"
_CAPABILITIES: Json = {"tools": {}}
_NOT_CACHED: Json = {"cacheScope": "private", "ttlMs": 0}


class Params(Struct, rename="camel"):
    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None
    meta: dict[str, Any] | None = field(name="_meta", default=None)


class Message(Struct):
    method: str = ""
    id: int | str | None = None
    params: Params | None = None


class Failure(NamedTuple):
    code: int
    message: str
    status: HTTPStatus = HTTPStatus.OK
    data: Json | None = None


class Answer(NamedTuple):
    status: HTTPStatus
    body: Json


@cache
def _server() -> Json:
    return {"name": "carryon", "version": version("carryon-runtime")}


def _call(params: Params, context: Context, caller: str) -> Json | Failure:
    if all(params.name != each["name"] for each in tool.definitions(context)):
        return Failure(WRONG_PARAMETERS, tool.NO_TOOL)
    return tool.call(context, params.name, params.arguments or {}, caller)


def _with_handshake(method: str, params: Params, context: Context, caller: str) -> Json | Failure:
    match method:
        case "initialize":
            asked = params.protocol_version
            agreed = asked if asked in WITH_HANDSHAKE else WITH_HANDSHAKE[-1]
            return {
                "protocolVersion": agreed,
                "capabilities": _CAPABILITIES,
                "serverInfo": _server(),
            }
        case "ping":
            return {}
        case "tools/list":
            return {"tools": tool.definitions(context)}
        case "tools/call":
            return _call(params, context, caller)
    return Failure(NO_SUCH_METHOD, "no such method")


def _without_handshake(
    method: str, params: Params, context: Context, caller: str
) -> Json | Failure:
    outcome: Json | Failure
    match method:
        case "server/discover":
            outcome = {"supportedVersions": WITHOUT_HANDSHAKE, "capabilities": _CAPABILITIES}
            outcome |= _NOT_CACHED
        case "tools/list":
            outcome = {"tools": tool.definitions(context), **_NOT_CACHED}
        case "tools/call":
            outcome = _call(params, context, caller)
        case _:
            outcome = Failure(NO_SUCH_METHOD, "no such method", HTTPStatus.NOT_FOUND)
    if isinstance(outcome, Failure):
        return outcome
    return outcome | {"resultType": "complete", "_meta": {_SERVER: _server()}}


def _mismatch(method: str, name: str, revision: Any, headers: Mapping[str, str]) -> Failure | None:
    """Gateways route and authorise by the headers, so the body must say the same."""
    repeated = {"MCP-Protocol-Version": revision, "Mcp-Method": method}
    if method == "tools/call":
        repeated["Mcp-Name"] = name
    for header, value in repeated.items():
        if headers.get(header) != value:
            return Failure(
                HEADER_MISMATCH, f"{header} doesn't match the body", HTTPStatus.BAD_REQUEST
            )
    return None


def _outcome(
    message: Message, context: Context, caller: str, headers: Mapping[str, str] | None
) -> Json | Failure:
    method, params = message.method, message.params or Params()
    revision = (params.meta or {}).get(_REVISION)
    if revision is None:
        return _with_handshake(method, params, context, caller)
    if headers is not None and (mismatch := _mismatch(method, params.name, revision, headers)):
        return mismatch
    if revision in WITHOUT_HANDSHAKE:
        return _without_handshake(method, params, context, caller)
    known = {"supported": WITHOUT_HANDSHAKE, "requested": revision}
    return Failure(UNKNOWN_REVISION, "Unsupported protocol version", HTTPStatus.BAD_REQUEST, known)


def respond(
    message: Message, context: Context, caller: str, headers: Mapping[str, str] | None = None
) -> Answer:
    """`headers` are given if the message came over HTTP."""
    outcome = _outcome(message, context, caller, headers)
    envelope = {"jsonrpc": "2.0", "id": message.id}
    if not isinstance(outcome, Failure):
        return Answer(HTTPStatus.OK, {**envelope, "result": outcome})
    error: Json = {"code": outcome.code, "message": outcome.message}
    if outcome.data:
        error["data"] = outcome.data
    return Answer(outcome.status, {**envelope, "error": error})
