"""A log file's bytes, whether or not it is compressed."""

from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from io import BufferedIOBase, BufferedReader
from itertools import accumulate
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from carryon.errors import LogError

MAX_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 20


class Packing(NamedTuple):
    name: str
    suffix: str
    magic: bytes
    module: str  # of the standard library; a Python may have been built without it
    error: str  # what that module raises for corrupt data


PACKINGS = (
    Packing("gzip", ".gz", b"\x1f\x8b", "gzip", "zlib.error"),
    Packing("zstd", ".zst", b"\x28\xb5\x2f\xfd", "compression.zstd", "compression.zstd.ZstdError"),
    Packing("xz", ".xz", b"\xfd7zXZ\x00", "lzma", "lzma.LZMAError"),
    Packing("bzip2", ".bz2", b"BZh", "bz2", "builtins.OSError"),
)


class Unpacked(NamedTuple):
    data: bytearray
    is_cut: bool  # the compressed data stops before its end mark


def plain_name(path: Path) -> str:
    """The name that a file had before it was compressed."""
    is_packed = path.suffix.lower() in (packing.suffix for packing in PACKINGS)
    return path.stem if is_packed else path.name


def unpack(path: Path, most: int | None = None) -> Unpacked:
    """All of a file, or at least its first `most` bytes."""
    try:
        with path.open("rb") as file:
            packing = next((each for each in PACKINGS if file.peek().startswith(each.magic)), None)
            if packing:
                return _unpack(file, packing, most)
            if not most:
                _check_size(path.stat().st_size)
            return _read(file, most)
    except OSError as error:
        raise LogError(error.strerror or str(error)) from error


def _unpack(file: BufferedReader, packing: Packing, most: int | None) -> Unpacked:
    try:
        module, corrupt = import_module(packing.module), resolve_name(packing.error)
    except ImportError:
        raise LogError(f"this Python was built without {packing.name}; unpack the file") from None
    try:
        if file.seekable() and not most:  # a small file can unpack to any size, so measure it first
            with suppress(EOFError):
                for size in accumulate(map(len, _chunks(module.open(file, "rb")))):
                    _check_size(size)
            file.seek(0)
        return _read(module.open(file, "rb"), most)
    except (OSError, corrupt) as error:
        raise LogError(f"damaged {packing.name} data ({error})") from error


def _read(stream: BufferedIOBase, most: int | None) -> Unpacked:
    data = bytearray()
    try:
        for chunk in _chunks(stream, most or _CHUNK_BYTES):
            data += chunk
            _check_size(len(data))
            if most and len(data) >= most:
                break
    except EOFError:
        return Unpacked(data, is_cut=True)
    return Unpacked(data, is_cut=False)


def _chunks(stream: BufferedIOBase, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
    while chunk := stream.read1(size):
        yield chunk


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise LogError(f"larger than the limit of {MAX_BYTES:,} bytes, unpacked")
