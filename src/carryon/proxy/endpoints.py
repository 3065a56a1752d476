"""What a request's path asks for, whose API it belongs to, and that API's shape for errors."""

import re
from enum import Enum, auto
from typing import Literal

from aiohttp import web

from carryon.wire import FORMATS

type Api = Literal["anthropic", "openai", "google", "bedrock"]


class Kind(Enum):
    CALL = auto()  # the model answers a history
    COUNT = auto()  # the provider counts a history's tokens
    SIDE = auto()  # the client asks a question of its own about a history
    OTHER = auto()


_KINDS = {"call": Kind.CALL, "count": Kind.COUNT}
_APIS: dict[str, Api] = {"anthropic": "anthropic", "gemini": "google"}  # by format
_FORMATS: dict[Api, str] = {
    "anthropic": "anthropic",
    "bedrock": "anthropic",
    "google": "gemini",
    "openai": "chat",
}
# The clouds serve other vendors' formats, so their paths are known first.
_CLOUDS: dict[Api, re.Pattern[str]] = {
    "bedrock": re.compile(r"/model/.+/(?:invoke|converse|count-tokens)|^/anthropic/v1/"),
    "google": re.compile(r"/v1internal[:/]|/projects/[^/]+/locations/|/publishers/"),
}
_HEADERS: dict[Api, tuple[str, ...]] = {
    "anthropic": ("anthropic-", "x-api-key"),
    "google": ("x-goog-",),
}
# Bedrock's Converse, Ollama's own API, Gemini's Interactions, and Cohere's.
FOREIGN = ("/converse", "/converse-stream", "/api/chat", "/interactions", "/v2/chat")
_MODEL = re.compile(r"/models/([^/:]+):\w+$|/model/(.+)/[\w-]+$")
_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 404: "not_found_error",
                413: "request_too_large", 502: "api_error", 504: "timeout_error"}  # fmt: skip
LONGEST_PATH = 4_096  # characters that are read of one; Bedrock's longest id has half as many


def _path(request: web.BaseRequest) -> str:
    return request.path[-LONGEST_PATH:].rstrip("/")


def _endpoint(path: str) -> tuple[Kind, str]:
    """What a path does, and in which format."""
    for format in FORMATS.values():
        if endpoint := format.endpoint(path):
            return _KINDS[endpoint], format.NAME
    return Kind.OTHER, ""


def _api(request: web.BaseRequest, format: str) -> Api:
    path = re.sub(r"^/t/[^/]+", "", _path(request))
    for api, paths in _CLOUDS.items():
        if paths.search(path):
            return api
    if format:
        return _APIS.get(format, "openai")
    for api, prefixes in _HEADERS.items():
        if any(name.lower().startswith(prefixes) for name in request.headers):
            return api
    return "google" if path.startswith(("/v1beta/", "/v1alpha/")) else "openai"


def _is_side_call(request: web.BaseRequest) -> bool:
    """Gemini CLI streams its agents' calls. The others choose a model, look for loops or summarise."""
    is_gemini_cli = "geminicli" in request.headers.get("User-Agent", "").lower()
    return is_gemini_cli and request.path.endswith(":generateContent")


def classify(request: web.BaseRequest) -> tuple[Kind, Api]:
    kind, format = _endpoint(_path(request))
    if kind is Kind.CALL and _is_side_call(request):
        kind = Kind.SIDE
    return kind if request.method == "POST" else Kind.OTHER, _api(request, format)


def is_previewed(kind: Kind, body: bytes | bytearray) -> bool:
    """Whether a request is sent the view, though nothing is stored.

    A side call that asks for JSON judges a few steps of the client's own choice, so it goes as it is.
    """
    return kind is Kind.COUNT or (kind is Kind.SIDE and b'"responseJsonSchema"' not in body)


def model_in(request: web.BaseRequest) -> str:
    """Google's APIs and Bedrock name the model in the path, and not in the body."""
    named = _MODEL.search(_path(request))
    return (named[1] or named[2]) if named else ""


def is_foreign(request: web.BaseRequest) -> bool:
    """Whether it takes a history to a model through an API whose format CarryOn doesn't know."""
    return request.method == "POST" and _path(request).endswith(FOREIGN)


def is_signed(request: web.BaseRequest) -> bool:
    """Whether it has AWS's SigV4 signature, which covers the host and the body."""
    has_header = request.headers.get("Authorization", "").startswith("AWS4-")
    return has_header or "X-Amz-Signature" in request.query


def error(request: web.BaseRequest, status: int, reason: str) -> web.Response:
    """An error of CarryOn's own, which the client's SDK reads as it reads the provider's."""
    _, format = _endpoint(_path(request))
    api, text = _api(request, format), f"CarryOn: {reason}"
    kind = _ERROR_TYPES.get(status, "invalid_request_error")
    body = FORMATS[format or _FORMATS[api]].error(kind, text, status)
    if api == "bedrock":  # AWS's own SDKs look for it here
        body["message"] = text
    return web.json_response(body, status=status)
