"""A request's bytes as the request that `Context` takes, and a view as bytes again."""

import json
import re
from typing import Any

import msgspec
from msgspec import Raw

from carryon.core.messages import Json
from carryon.proxy.receiving import Body
from carryon.wire.images import Lifted, Marked, has_marks, restored
from carryon.wire.request import KEYS, WRAPPERS, Request

# Each of these costs time to read however short it is, and compresses to almost nothing.
MOST_MESSAGES = 50_000
MOST_VALUES = 1_000_000  # in all of a request's lists and objects
MESSAGES_A_PACKED_BYTE, VALUES_A_PACKED_BYTE = 0.25, 2

# One pass over the bytes, which stops at the second level: a message stays undecoded.
type _Value = list[Raw] | dict[str, Raw] | str | int | float | bool | None
_SHALLOW, _SHALLOW_VALUE = msgspec.json.Decoder(dict[str, _Value]), msgspec.json.Decoder(_Value)
_LARGE = ("system", "systemInstruction", "tools")
_UP_TO_A_COMMA = rb'(?:[^",]++|"(?:[^"\\]++|\\.)*+")*+,'  # one that is outside any string


def _check_values(body: Body) -> None:
    """Before decoding, which would make an object of each. The quick tests come first."""
    text, limit = body.text, body.allowed(MOST_VALUES, VALUES_A_PACKED_BYTE)
    # Where commas are few, removing them is several times quicker than `count`.
    if len(text) < 2 * limit or len(text) - len(text.replace(b",", b"")) < limit:
        return
    if re.match(rb"(?:%b){%d}+" % (_UP_TO_A_COMMA, limit), text):
        raise body.refusal(limit, MOST_VALUES, "JSON values")


def _message(message: Any, images: Marked) -> Any:
    data = message if isinstance(message, Raw) else json.dumps(message).encode()
    return Lifted(bytes(data), images) if has_marks(data) else message


def _history(messages: list[Any], body: Body) -> list[Any]:
    limit = body.allowed(MOST_MESSAGES, MESSAGES_A_PACKED_BYTE)
    if len(messages) > limit:
        raise body.refusal(limit, MOST_MESSAGES, "messages")
    return [_message(message, body.images) for message in messages] if body.images else messages


def _opened(value: Any) -> Any:
    return _SHALLOW_VALUE.decode(value) if isinstance(value, Raw) else value


def _field(name: str, value: Any, body: Body) -> Any:
    images = body.images
    if name in KEYS and isinstance(value, list):
        return _history(value, body)
    if name in WRAPPERS and isinstance(value, dict):
        return {key: _field(key, _opened(inner), body) for key, inner in value.items()}
    if not (images or isinstance(value, list | dict)):
        return value
    encoded = restored(join(value), images) if images else join(value)
    is_large = name in _LARGE and isinstance(value, list | dict)
    return Raw(encoded) if is_large else json.loads(encoded)


def _decode(text: bytearray) -> Any:
    try:
        return _SHALLOW.decode(text)
    except msgspec.DecodeError:
        # Clients cut text between the halves of an emoji, and msgspec refuses what is left.
        return json.loads(text)


def split(body: Body) -> Json | None:
    """The request, if it is a JSON object with a list of messages."""
    _check_values(body)
    try:
        fields = _decode(body.text)
        if not isinstance(fields, dict):
            return None
        request = {name: _field(name, value, body) for name, value in fields.items()}
        return request if Request(request).messages else None
    except ValueError, RecursionError:
        return None


def join(view: Any) -> bytes:
    try:
        return msgspec.json.encode(view, enc_hook=lambda lifted: Raw(bytes(lifted)))
    except UnicodeEncodeError:  # half an emoji again
        return json.dumps(view, default=lambda raw: json.loads(bytes(raw))).encode()
