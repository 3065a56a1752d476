"""Images lifted out of undecoded JSON, so that each is held once however often it is resent.

A mark stands where each image was. No two images ever have the same mark, so two messages with the
same bytes have the same images, and comparing them doesn't touch those.
"""

import json
import re
import secrets
import string
import threading
from collections.abc import Buffer, Hashable, Iterator, Mapping
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from carryon.core.messages import Json

SAMPLE = 64  # characters from the middle and from the end, by which an image is looked up
_PREFIX = f"image-{secrets.token_hex(16)}-"  # it never leaves the process, so no text can spell it
_MARK = re.compile(rf"({_PREFIX}\d+)".encode())
_BASE64_OR_DATA_URL = f"{string.ascii_letters}{string.digits}+/=-_:;,.".encode()


class Image:
    """Base64, or a `data:` URL. JSON spells either without escapes."""

    __slots__ = ("__weakref__", "mark", "text")

    def __init__(self, text: str, number: int) -> None:
        self.text, self.mark = text, f"{_PREFIX}{number}"


type Marked = Mapping[str, Image]  # by mark


class Images:
    """The images that some request or conversation still holds."""

    def __init__(self) -> None:
        self._held: WeakValueDictionary[Hashable, Image] = WeakValueDictionary()
        self._numbers = count()
        self._lock = threading.Lock()

    def share(self, spelled: Buffer) -> Image | None:
        """The one copy of an image. None if these bytes may be something else."""
        text = str(spelled, "latin-1")
        with self._lock:
            for key in _keys(text):
                held = self._held.get(key)
                if held is None:
                    break
                if held.text == text:
                    return held
            if bytes(spelled).translate(None, delete=_BASE64_OR_DATA_URL):
                return None
            image = self._held[key] = Image(text, next(self._numbers))
            return image


def _keys(text: str) -> Iterator[Hashable]:
    """Hashing a whole image is slow, so it is done only for one that looks like another."""
    middle = len(text) // 2
    yield len(text), text[middle : middle + SAMPLE], text[-SAMPLE:]
    yield hash(text)


def restored(data: Buffer, images: Marked) -> bytes:
    """JSON as it was before its images were lifted."""
    pieces = _MARK.split(data)
    pieces[1::2] = [images[mark.decode()].text.encode() for mark in pieces[1::2]]
    return b"".join(pieces)


class Lifted:
    """An undecoded message, with the images that were lifted out of it."""

    __slots__ = ("_data", "_images")

    def __init__(self, data: bytes, images: Marked) -> None:
        self._data = data
        self._images = {mark: images[mark] for mark in map(bytes.decode, _MARK.findall(data))}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lifted) and self._data == other._data

    def __bytes__(self) -> bytes:
        return restored(self._data, self._images)

    def decoded(self) -> Any:
        """It shares its images with every other message that has them."""
        return json.loads(self._data, object_hook=self._with_images)

    def _with_images(self, fields: Json) -> Json:
        for name, value in fields.items():
            if isinstance(value, str) and value in self._images:
                fields[name] = self._images[value].text
        return fields


def has_marks(data: Buffer) -> bool:
    return bool(_MARK.search(data))
