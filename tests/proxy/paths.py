"""The mock provider's paths, and what each cloud does differently with the same format."""

import json
import re
import struct
from base64 import b64encode
from typing import NamedTuple
from zlib import crc32

import rules

PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/scripted:generateContent",
}
COUNTS = {
    "anthropic": "/v1/messages/count_tokens",
    "responses": "/v1/responses/input_tokens",
    "gemini": "/v1beta/models/scripted:countTokens",
}
GEMINI_STREAM = "/v1beta/models/scripted:streamGenerateContent?alt=sse"
_GEMINI_FIELDS = {
    "contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings",
    "labels", "cachedContent", "serviceTier",
}  # fmt: skip


class Route(NamedTuple):
    format: str
    counts: bool = False
    streams: bool = False  # whatever the body says
    cloud: str = ""  # "vertex", "bedrock", or "login" for Google's endpoint that wraps all


_ROUTES = {
    r"/v1internal:generateContent": Route("gemini", cloud="login"),
    r"/v1internal:streamGenerateContent": Route("gemini", streams=True, cloud="login"),
    r"/v1internal:countTokens": Route("gemini", counts=True, cloud="login"),
    r"/models/[^/]+:generateContent": Route("gemini"),
    r"/models/[^/]+:streamGenerateContent": Route("gemini", streams=True),
    r"/models/[^/]+:countTokens": Route("gemini", counts=True),
    r"/anthropic/models/count-tokens:rawPredict": Route("anthropic", counts=True),
    r"/anthropic/models/[^/]+:rawPredict": Route("anthropic", cloud="vertex"),
    r"/anthropic/models/[^/]+:streamRawPredict": Route("anthropic", streams=True, cloud="vertex"),
    r"/model/.+/invoke": Route("anthropic", cloud="bedrock"),
    r"/model/.+/invoke-with-response-stream": Route("anthropic", streams=True, cloud="bedrock"),
    **{path: Route(format) for format, path in PATHS.items()},
    **{path: Route(format, counts=True) for format, path in COUNTS.items()},
}


def route_of(path):
    return next((route for end, route in _ROUTES.items() if re.search(f"{end}$", path)), None)


def check_fields(route, body):
    """These APIs refuse a field that they don't know, such as a model that the path has named."""
    if route.cloud == "login":
        rules.require("request" in body and "contents" not in body, "the request must be wrapped")
    elif route.format == "gemini" and not route.counts:
        rules.require(body.keys() <= _GEMINI_FIELDS, f"unknown: {body.keys() - _GEMINI_FIELDS}")
    elif route.cloud:
        rules.require("model" not in body, "model: Extra inputs are not permitted")
        rules.require("anthropic_version" in body, "anthropic_version: Field required")


def frame(payload, kind="event", name="chunk"):
    """One message of an AWS event stream."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    string_type = 7
    headers = b"".join(
        bytes([len(key)])
        + key.encode()
        + struct.pack(">BH", string_type, len(text))
        + text.encode()
        for key, text in fields.items()
    )
    data = json.dumps(payload).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    message = lengths + struct.pack(">I", crc32(lengths)) + headers + data
    return message + struct.pack(">I", crc32(message))


def framed(event):
    if event["type"] == "error":
        return frame({"message": event["error"]["message"]}, "exception", "validationException")
    return frame({"bytes": b64encode(json.dumps(event).encode()).decode(), "p": "abcdefgh"})
