"""Load a file as rows: one for a JSON document, one a line for JSONL, one an item for a list."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedIOBase
from itertools import accumulate
from pathlib import Path
from typing import Any

from carryon.errors import LogError
from carryon.logs.node import Node

MAX_BYTES = 1 << 30
MAX_DEPTH = 200
_CHUNK_BYTES = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"

_NEXT_VALUE = re.compile(r"[^ \t\r\n]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# Escaped backslashes and whole pairs are matched too, so that the scan steps over them.
_ESCAPE = re.compile(
    r"\\(?:\\|ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<lone>ud[89a-f][0-9a-f]{2}))", re.I
)


def load(path: Path) -> list[Node]:
    values = list(_values(_mend(_text(path))))
    if not values:
        raise LogError("the file is empty")
    if len(values) == 1 and isinstance(items := values[0][1], list):
        return [Node(item, f"item {number}") for number, item in enumerate(items, 1)]
    return [Node(value, f"line {line}") for line, value in values]


def _text(path: Path) -> str:
    try:
        data = _bytes(path)
        # An incremental decoder leaves off a character that the end of the file cuts in two.
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data)
    except (gzip.BadGzipFile, zlib.error) as error:
        raise LogError(f"damaged gzip data ({error})") from error
    except OSError as error:
        raise LogError(error.strerror or str(error)) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise LogError(f"line {line}: not UTF-8 text; save the file as UTF-8") from error


def _bytes(path: Path) -> bytearray:
    _check_size(path.stat().st_size)
    data = bytearray()
    with path.open("rb") as file:
        packed = file.peek().startswith(_GZIP_MAGIC)
        if packed and file.seekable():  # a small file can unpack to any size, so measure it first
            for size in accumulate(map(len, _chunks(gzip.GzipFile(fileobj=file)))):
                _check_size(size)
            file.seek(0)
        for chunk in _chunks(gzip.GzipFile(fileobj=file) if packed else file):
            data += chunk
            _check_size(len(data))
    return data


def _chunks(stream: BufferedIOBase) -> Iterator[bytes]:
    with suppress(EOFError):  # a gzip stream that is still being written
        while chunk := stream.read1(_CHUNK_BYTES):
            yield chunk


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LogError(f"larger than the limit of {MAX_BYTES:,} bytes, unpacked")


def _mend(text: str) -> str:
    """Clients clip output in the middle of an emoji, and the half left over can't be encoded."""
    if not _SURROGATE.search(text):
        return text
    return _ESCAPE.sub(lambda match: r"\ufffd" if match["lone"] else match[0], text)


def _values(text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    decoder = json.JSONDecoder()
    line, start, end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            _check_depth(value)
        except RecursionError:
            raise LogError(f"line {line}: nested deeper than {MAX_DEPTH} levels") from None
        except json.JSONDecodeError as error:
            if end and text.find("\n", start) < 0:
                return  # the last line is still being written
            # An unclosed row is only noticed on a later line; a document has just the one row.
            place = line if end else error.lineno
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise LogError(f"line {place}: damaged or cut-off JSON ({cause})") from error
        except ValueError as error:
            raise LogError(f"line {line}: a number has too many digits") from error
        yield line, value


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
        if not level:
            return
    raise RecursionError
