"""What a request's path asks for, whose API it belongs to, and that API's shape for errors."""

from enum import Enum, auto
from typing import Literal

from aiohttp import web

from carryon.wire import FORMATS

type Api = Literal["anthropic", "openai"]


class Kind(Enum):
    CALL = auto()  # the model answers a history
    COUNT = auto()  # the provider counts a history's tokens
    OTHER = auto()


_KINDS = {"call": Kind.CALL, "count": Kind.COUNT}
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error",
                413: "request_too_large", 502: "api_error", 504: "timeout_error"}  # fmt: skip


def classify(request: web.BaseRequest) -> tuple[Kind, Api]:
    path = request.path.rstrip("/")
    for format in FORMATS.values():
        if endpoint := format.endpoint(path):
            kind = _KINDS[endpoint] if request.method == "POST" else Kind.OTHER
            return kind, "anthropic" if format.NAME == "anthropic" else "openai"
    anthropic = any(
        name.lower().startswith(("anthropic-", "x-api-key")) for name in request.headers
    )
    return Kind.OTHER, "anthropic" if anthropic else "openai"


def error(request: web.BaseRequest, status: int, reason: str) -> web.Response:
    """An error of CarryOn's own, which the client's SDK reads as it reads the provider's."""
    format = FORMATS["anthropic" if classify(request)[1] == "anthropic" else "chat"]
    kind = _ERROR_TYPES.get(status, "invalid_request_error")
    return web.json_response(format.error(kind, f"CarryOn: {reason}", status), status=status)
