"""Cut a stream into its events: the lines of server-sent events, or Bedrock's binary frames.

Each function takes the bytes that are still unread, and leaves there what is not yet complete.
"""

import json
import struct
from base64 import b64decode
from collections.abc import Callable, Iterator

type Cutter = Callable[[bytearray], Iterator[bytes]]

_PRELUDE = struct.Struct(">III")  # a frame's length, its headers' length, and their checksum
_CHECKSUM_BYTES = 4


def lines(unread: bytearray) -> Iterator[bytes]:
    end = unread.rfind(b"\n") + 1
    whole = bytes(unread[:end])
    del unread[:end]
    for line in whole.split(b"\n"):
        yield line.removeprefix(b"data:")


def frames(unread: bytearray) -> Iterator[bytes]:
    """Raises `ValueError` if these are no such frames."""
    while len(unread) >= _PRELUDE.size:
        length, headers, _ = _PRELUDE.unpack_from(unread)
        start = _PRELUDE.size + headers
        if length < start + _CHECKSUM_BYTES:
            raise ValueError("a frame is shorter than its headers")
        if len(unread) < length:
            return
        payload = bytes(unread[start : length - _CHECKSUM_BYTES])
        del unread[:length]
        match json.loads(payload or b"null"):
            case {"bytes": str(event)}:
                yield b64decode(event)
            case {"message": _}:  # an exception, in place of the next event
                yield b'{"error": %b}' % payload


def cutter(content_type: str) -> Cutter | None:
    """None for a response that isn't a stream."""
    if "amazon.eventstream" in content_type:
        return frames
    return lines if "event-stream" in content_type else None
