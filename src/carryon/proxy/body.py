"""A request's bytes as the request that `Context` takes, and a view as bytes again."""

import json
import zlib
from collections.abc import Callable
from compression import zstd
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from carryon.core.messages import Json

MOST_BYTES = 256 * 2**20  # of one request, unpacked
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, zlib.MAX_WBITS | 16),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}
CORRUPT = (zlib.error, zstd.ZstdError, EOFError)

# One pass over the bytes, which stops at the second level: a message stays undecoded.
_SHALLOW = msgspec.json.Decoder(
    dict[str, list[Raw] | dict[str, Raw] | str | int | float | bool | None]
)
_HISTORY = ("messages", "input")
_LARGE = ("system", "tools")


class TooLarge(Exception):
    """The body is past `MOST_BYTES`."""


def unpack(data: bytes, encoding: str) -> bytes | None:
    """None if the encoding is unknown, or the data isn't one whole stream in it."""
    if encoding in ("", "identity"):
        return data
    if encoding not in DECOMPRESSORS:
        return None
    decompressor = DECOMPRESSORS[encoding]()
    try:
        unpacked: bytes = decompressor.decompress(data, MOST_BYTES + 1)
    except CORRUPT:
        return None
    if len(unpacked) > MOST_BYTES:
        raise TooLarge
    return unpacked if decompressor.eof and not decompressor.unused_data else None


def _field(name: str, value: Any) -> Any:
    if name in _HISTORY or not isinstance(value, list | dict):
        return value
    encoded = msgspec.json.encode(value)
    return Raw(encoded) if name in _LARGE else msgspec.json.decode(encoded)


def _decode(data: bytes) -> Any:
    try:
        return {name: _field(name, value) for name, value in _SHALLOW.decode(data).items()}
    except msgspec.DecodeError:
        # Clients cut text between the halves of an emoji, and msgspec refuses what is left.
        return json.loads(data)


def split(data: bytes) -> Json | None:
    """The request, if it is a JSON object with a list of messages."""
    try:
        request = _decode(data)
    except ValueError, RecursionError:
        return None
    if isinstance(request, dict) and any(isinstance(request.get(key), list) for key in _HISTORY):
        return request
    return None


def join(view: Json) -> bytes:
    try:
        return msgspec.json.encode(view)
    except UnicodeEncodeError:  # half an emoji again
        return json.dumps(view, default=lambda raw: json.loads(bytes(raw))).encode()
