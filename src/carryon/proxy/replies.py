"""What a provider's response says about the request, read from a copy of its bytes."""

import re
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from msgspec import structs

from carryon.core.usage import Usage
from carryon.proxy import receiving
from carryon.wire import usage_of
from carryon.wire.closing import Closing
from carryon.wire.refusals import Refusal, refusal_in

MOST_BYTES = 32 * 2**20  # of one event or plain response; a larger one isn't read

_TELLING = re.compile(rb'"(?:usage|error)"\s*:\s*[{"]|"type"\s*:\s*"error"')


class Reader:
    """Takes a response's chunks as they pass. Whatever it can't read, it ignores."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.usage = Usage()
        self.refusal: Refusal | None = None
        self._closing = Closing()
        self._status, self._failed = status, status >= HTTPStatus.BAD_REQUEST
        self._is_stream = "event-stream" in headers.get("Content-Type", "event-stream")
        encoding = headers.get("Content-Encoding", "").lower()
        self._decompressor = receiving.DECOMPRESSORS.get(encoding, lambda: None)()
        self._unread: bytearray | None = bytearray()

    @property
    def closing(self) -> str:
        """The reply's text, once it is complete, if it ends the agent's turn."""
        return self._closing.text

    def feed(self, chunk: bytes) -> None:
        if self._unread is None:
            return
        try:
            chunk = (
                self._decompressor.decompress(chunk, MOST_BYTES) if self._decompressor else chunk
            )
        except receiving.CORRUPT:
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
        is_telling = _TELLING.search(data)
        if not is_telling and (self._closing.makes_calls or not data.lstrip().startswith(b"{")):
            return
        try:
            event = msgspec.json.decode(data)
            self._closing.feed(event)
            inner = event.get("response") or event.get("message")
            reply = inner if isinstance(inner, dict) else event
            error = event if event.get("type") == "error" else reply.get("error")
            if error:
                self.refusal = refusal_in(str(error), self._status)
            if reported := reply.get("usage"):
                now = usage_of(reported)
                # A stream's last event adds what server tools read, so the first size stands.
                first = self.usage if self.usage.prompt else now
                self.usage = structs.replace(first, output=now.output, reasoning=now.reasoning)
        except ValueError, AttributeError, LookupError, TypeError, RecursionError:
            return
