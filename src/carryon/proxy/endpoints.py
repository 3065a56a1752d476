"""What a request's path asks for, whose API it belongs to, and that API's shape for errors."""

from enum import Enum, auto
from typing import Literal

from aiohttp import web

type Api = Literal["anthropic", "openai"]


class Kind(Enum):
    CALL = auto()  # the model answers a history
    COUNT = auto()  # the provider counts a history's tokens
    OTHER = auto()


_ENDINGS: dict[str, tuple[Kind, Api]] = {
    "/messages": (Kind.CALL, "anthropic"),
    "/messages/count_tokens": (Kind.COUNT, "anthropic"),
    "/chat/completions": (Kind.CALL, "openai"),
    "/responses": (Kind.CALL, "openai"),
    "/responses/compact": (Kind.CALL, "openai"),
    "/responses/input_tokens": (Kind.COUNT, "openai"),
}
# OpenAI keeps messages of its own under these.
_NOT_ANTHROPIC = ("/threads/", "/chat/completions/")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error",
                413: "request_too_large", 502: "api_error", 504: "timeout_error"}  # fmt: skip


def classify(request: web.BaseRequest) -> tuple[Kind, Api]:
    path = request.path.rstrip("/")
    if not any(part in path for part in _NOT_ANTHROPIC):
        for ending, (kind, api) in _ENDINGS.items():
            if path.endswith(ending):
                return kind if request.method == "POST" else Kind.OTHER, api
    anthropic = any(
        name.lower().startswith(("anthropic-", "x-api-key")) for name in request.headers
    )
    return Kind.OTHER, "anthropic" if anthropic else "openai"


def error(request: web.BaseRequest, status: int, reason: str) -> web.Response:
    """An error of CarryOn's own, which the client's SDK reads as it reads the provider's."""
    detail = {
        "type": _ERROR_TYPES.get(status, "invalid_request_error"),
        "message": f"CarryOn: {reason}",
    }
    if classify(request)[1] == "anthropic":
        return web.json_response({"type": "error", "error": detail}, status=status)
    return web.json_response({"error": {**detail, "param": None, "code": None}}, status=status)
