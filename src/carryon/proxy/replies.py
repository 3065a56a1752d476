"""What a provider's response says about the request, read from a copy of its bytes."""

import re
from collections.abc import Mapping
from http import HTTPStatus

import msgspec
from msgspec import structs

from carryon.core.messages import Json
from carryon.core.usage import Usage
from carryon.proxy import events, receiving
from carryon.wire import usage_of
from carryon.wire.blocks import field
from carryon.wire.closing import Closing
from carryon.wire.refusals import Refusal, ran_out, refusal_in

MOST_BYTES = 32 * 2**20  # of one event or plain response; a larger one isn't read

_TELLING = re.compile(rb'"(?:usage(?:Metadata)?|error|finish_reason)"\s*:\s*[{"]|:\s*"error"')


class Reader:
    """Takes a response's chunks as they pass. Whatever it can't read, it ignores."""

    def __init__(self, status: int, headers: Mapping[str, str]) -> None:
        self.usage = Usage()
        self.refusal: Refusal | None = None
        self._closing = Closing()
        self._status, self._failed = status, status >= HTTPStatus.BAD_REQUEST
        self._cut = events.cutter(headers.get("Content-Type", "event-stream"))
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
        elif self._cut and not self._failed:
            try:
                for event in self._cut(self._unread):
                    self._read(event)
            except ValueError, RecursionError:
                self._unread = None

    def finish(self) -> None:
        data, self._unread = bytes(self._unread or b""), None
        if self._failed:
            self.refusal = refusal_in(data.decode(errors="replace"), self._status)
        else:
            self._read(data.removeprefix(b"data:"))

    def _read(self, data: bytes) -> None:
        is_json = data.lstrip().startswith((b"{", b"["))
        if not is_json or (self._closing.makes_calls and not _TELLING.search(data)):
            return
        try:
            decoded = msgspec.json.decode(data)
            # Without `alt=sse`, Gemini's stream is one list of its events.
            for event in decoded if isinstance(decoded, list) else [decoded]:
                self._take(event)
        except ValueError, AttributeError, LookupError, TypeError, RecursionError:
            return

    def _take(self, event: Json) -> None:
        self._closing.feed(event)
        inner = event.get("response") or event.get("message")
        reply = inner if isinstance(inner, dict) else event
        is_error = "error" in (event.get("type"), event.get("object"))
        if error := event if is_error else reply.get("error"):
            self.refusal = refusal_in(str(error), self._status)
        elif ran_out(reply):
            self.refusal = Refusal(too_long=True)
        if reported := reply.get("usage"):
            now = usage_of(reported)
            # A stream's last event adds what server tools read, so the first size stands.
            first = self.usage if self.usage.prompt else now
            self.usage = structs.replace(first, output=now.output, reasoning=now.reasoning)
        elif field(reply, "usageMetadata.promptTokenCount"):
            self.usage = usage_of(reply)  # of Gemini's counts, only the last is whole
