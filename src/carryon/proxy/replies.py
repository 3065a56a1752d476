"""What a provider's response says about the request, read from a copy of its bytes."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from carryon.proxy import body
from carryon.wire.refusals import Refusal, refusal_in

MOST_BYTES = 32 * 2**20  # of one event or plain response; a larger one isn't read

_TELLING = re.compile(rb'"(?:usage|error)"\s*:\s*[{"]|"type"\s*:\s*"error"')


class Usage(Struct, frozen=True):
    prompt: int = 0
    cached: int = 0
    output: int = 0


def _count(holder: Any, *path: str) -> int:
    for name in path:
        holder = holder.get(name) if isinstance(holder, dict) else None
    return holder if isinstance(holder, int) else 0


def _usage(reported: dict[str, Any]) -> Usage:
    # When the provider ran the model more than once, only the first run read just our request.
    first = (reported.get("iterations") or [reported])[0]
    read = _count(first, "cache_read_input_tokens")
    return Usage(
        prompt=_count(first, "prompt_tokens")
        or _count(first, "input_tokens") + _count(first, "cache_creation_input_tokens") + read,
        cached=read
        or _count(first, "prompt_tokens_details", "cached_tokens")
        or _count(first, "input_tokens_details", "cached_tokens"),
        output=_count(reported, "completion_tokens") or _count(reported, "output_tokens"),
    )


class Reader:
    """Takes a response's chunks as they pass. Whatever it can't read, it ignores."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.usage = Usage()
        self.refusal: Refusal | None = None
        self._status, self._failed = status, status >= 400
        self._is_stream = "event-stream" in headers.get("Content-Type", "event-stream")
        encoding = headers.get("Content-Encoding", "").lower()
        self._decompressor = body.DECOMPRESSORS.get(encoding, lambda: None)()
        self._unread: bytearray | None = bytearray()

    def feed(self, chunk: bytes) -> None:
        if self._unread is None:
            return
        try:
            chunk = (
                self._decompressor.decompress(chunk, MOST_BYTES) if self._decompressor else chunk
            )
        except body.CORRUPT:
            self._unread = None
            return
        self._unread += chunk
        if len(self._unread) >= MOST_BYTES:
            self._unread = None
        elif self._is_stream and not self._failed and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line.removeprefix(b"data:"))

    def finish(self) -> None:
        data, self._unread = self._unread or bytearray(), None
        if self._failed:
            self.refusal = refusal_in(data.decode(errors="replace"), self._status)
        else:
            self._read(data.removeprefix(b"data:"))

    def _read(self, data: bytearray) -> None:
        if not _TELLING.search(data):
            return
        try:
            event = msgspec.json.decode(data)
            inner = event.get("response") or event.get("message")
            reply = inner if isinstance(inner, dict) else event
            if error := event if event.get("type") == "error" else reply.get("error"):
                self.refusal = refusal_in(str(error), self._status)
            if reported := reply.get("usage"):
                now = _usage(reported)
                # A stream's last event adds what server tools read, so the first size stands.
                first = self.usage if self.usage.prompt else now
                self.usage = Usage(first.prompt, first.cached, now.output)
        except ValueError, AttributeError, LookupError, TypeError, RecursionError:
            return
