"""A request's bytes as they arrive: counted against the limits, with their images lifted out.

An agent on a screen resends every screenshot with every request. Each is swapped for the copy that
is held already as soon as its last byte is in, so the whole request is never in memory at once.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from compression import zstd
from functools import partial
from typing import Any

from carryon.core.media import ATTACHMENT_KEYS
from carryon.wire.images import Image, Images, restored

MOST_BYTES = 2**30  # of one request, unpacked
MOST_TEXT = 2**28  # of those, the bytes that are not images
# A few packed bytes must not buy much time. No real history packs nearly as well as this.
BYTES_A_PACKED_BYTE = 100
LEAST_PACKED = 20_000  # bytes; a smaller packed body may hold as much as one of this size
MOST_KEPT_PACKED = 2**27  # bytes; a larger packed body that passes unchanged goes on unpacked
SHORTEST_IMAGE = 2**14  # bytes; a shorter one is left in the text
PIECE = 2**18  # bytes that are unpacked at a time
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, zlib.MAX_WBITS | 16),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}
CORRUPT = (zlib.error, zstd.ZstdError, EOFError)

_OPENS_IMAGE = re.compile(rf'"(?:{"|".join(ATTACHMENT_KEYS)})" ?: ?"\Z'.encode())
_KEY_REACH = 20  # bytes before a value in which its key starts
_images = Images()


class TooLarge(Exception):
    """The request is past a limit. The message says which, and is meant for the client."""


def check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise TooLarge(f"the request has more than {MOST_BYTES:,} bytes")


class Body:
    """`text` is the body with a mark in the place of each of `images`."""

    def __init__(self) -> None:
        self.packed: int | None = None  # the bytes that it has come in, if it was compressed
        self.text = bytearray()
        self.images: dict[str, Image] = {}
        self._size = 0
        self._opened = 0  # in `text`, just past the last quote that was seen
        self._searched = 0  # there is no quote between `_opened` and here

    def __bytes__(self) -> bytes:
        """Exactly what was sent."""
        return restored(self.text, self.images) if self.images else bytes(self.text)

    def allowed(self, most: int, a_packed_byte: float) -> int:
        """A limit as it holds for this body: lower, if it was packed into few bytes."""
        if self.packed is None:
            return most
        return min(most, int(max(self.packed, LEAST_PACKED) * a_packed_byte))

    def refusal(self, limit: int, most: int, what: str) -> TooLarge:
        reason = f"the request has more than {limit:,} {what}"
        if limit < most:
            reason += f", in {self.packed:,} packed bytes. Send it without compression"
        return TooLarge(reason)

    def add(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > (limit := self.allowed(MOST_BYTES, BYTES_A_PACKED_BYTE)):
            raise self.refusal(limit, MOST_BYTES, "bytes")
        text = self.text
        text += chunk
        while (end := text.find(b'"', self._searched)) >= 0:
            if end - self._opened >= SHORTEST_IMAGE:
                end = self._lift(self._opened, end)
            # No image fits between two quotes that are this close, so text is crossed in leaps.
            self._opened = self._searched = text.rfind(b'"', end, end + SHORTEST_IMAGE) + 1
        self._searched = len(text)
        if len(text) > MOST_TEXT:
            raise TooLarge(f"the request has more than {MOST_TEXT:,} bytes besides its images")

    def _lift(self, start: int, end: int) -> int:
        """Take out the string between two quotes, if it is an image. Gives its new end."""
        if not _OPENS_IMAGE.search(self.text, max(start - _KEY_REACH, 0), start):
            return end
        with memoryview(self.text)[start:end] as spelled:
            image = _images.share(spelled)
        if image is None:
            return end
        self.images[image.mark] = image
        self.text[start:end] = image.mark.encode()
        return start + len(image.mark)


class Unpacking:
    """A compressed body, unpacked as it arrives."""

    def __init__(self, encoding: str) -> None:
        self._decompressor = DECOMPRESSORS[encoding]() if encoding in DECOMPRESSORS else None
        self._body = Body()
        self._size = 0
        self.packed: list[bytes] = []  # what was sent, unless that is past `MOST_KEPT_PACKED`

    def add(self, chunks: Sequence[bytes]) -> None:
        self._size += sum(map(len, chunks))
        check_size(self._size)
        self._body.packed = self._size
        self.packed += chunks
        try:
            for chunk in chunks if self._decompressor else ():
                self._unpack(self._decompressor, chunk)
        except CORRUPT:
            self._decompressor = None
        if self._size > MOST_KEPT_PACKED:
            self.packed = []
            if not self._decompressor:
                raise self._unreadable()

    def _unpack(self, decompressor: Any, chunk: bytes) -> None:
        while True:
            piece = decompressor.decompress(chunk, PIECE)
            self._body.add(piece)
            if decompressor.unused_data:
                raise EOFError("there is more after the stream's end")
            if len(piece) < PIECE or decompressor.eof:
                return
            # zlib hands back the input that it didn't get to, and zstd keeps it.
            chunk = getattr(decompressor, "unconsumed_tail", b"")

    def _unreadable(self) -> TooLarge:
        return TooLarge(
            f"the request has more than {MOST_KEPT_PACKED:,} bytes, and can't be unpacked"
        )

    def finish(self) -> Body | None:
        """None if the encoding is unknown, or the chunks weren't one whole stream in it."""
        if self._decompressor and self._decompressor.eof:
            return self._body
        if self._size > MOST_KEPT_PACKED:
            raise self._unreadable()
        return None
