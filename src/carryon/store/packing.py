"""Entries and archived messages as bytes."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from carryon.core.entries import Entry
from carryon.core.media import ATTACHMENT_KEYS
from carryon.core.messages import Json, digest
from carryon.core.text import as_json
from carryon.errors import DamageError

_ATTACHMENT_LENGTH = 2_000


def _encode(value: Any) -> bytes:
    # Clients cut text between the halves of an emoji, and msgspec's JSON refuses what is left.
    return as_json(value).encode(errors="surrogatepass")


def pack_entry(entry: Entry) -> bytes:
    return _encode(msgspec.to_builtins(entry))


def _decode(body: bytes, shape: Any) -> Any:
    try:
        return msgspec.convert(json.loads(body), shape)
    except ValueError as error:
        raise DamageError(f"the store holds a damaged entry: {error}") from None


def unpack_entry(body: bytes) -> Entry:
    entry: Entry = _decode(body, Entry)
    return entry


def pack_entries(entries: Sequence[Entry]) -> bytes:
    return _encode(msgspec.to_builtins(entries))


def unpack_entries(body: bytes) -> tuple[Entry, ...]:
    entries: tuple[Entry, ...] = _decode(body, tuple[Entry, ...])
    return entries


def pack_messages(messages: Sequence[Json], attachments: dict[str, bytes] | None) -> bytes:
    """With `attachments`, images are moved there by hash, so that each is stored once."""
    places: list[tuple[list[str | int], str]] = []

    def strip(value: Any, path: list[str | int], found: dict[str, bytes]) -> Any:
        if isinstance(value, dict):
            return {key: strip(item, [*path, key], found) for key, item in value.items()}
        if isinstance(value, list):
            return [strip(item, [*path, at], found) for at, item in enumerate(value)]
        if (
            isinstance(value, str)
            and path[-1] in ATTACHMENT_KEYS
            and len(value) > _ATTACHMENT_LENGTH
        ):
            key = digest(value).hex()
            found[key] = _encode(value)
            places.append((path, key))
            return None
        return value

    kept = messages if attachments is None else strip(list(messages), [], attachments)
    return _encode([kept, places])


def unpack_messages(body: bytes, attachment: Callable[[str], bytes]) -> list[Json]:
    try:
        decoded: tuple[list[Json], list[Any]] = json.loads(body)
        messages, places = decoded
        for (*path, last), key in places:
            holder: Any = messages
            for name in path:
                holder = holder[name]
            holder[last] = json.loads(attachment(key))
    except (ValueError, TypeError, LookupError) as error:
        raise DamageError(f"the store holds a damaged step: {error}") from None
    return messages
