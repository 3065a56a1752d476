"""A fork's log repeats the calls that came before the fork. They were paid for once, and count once."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from carryon.logs.run import Run

MARK_BYTES = 12


def marks(run: Run) -> Iterator[bytes]:
    """One for each call, of all up to its reply. Without a time, a copy can't be told from a rerun."""
    digest, start = blake2b(digest_size=MARK_BYTES), 0
    for call in run.calls:
        digest.update(ascii((call, run.messages[start : call.at + 1])).encode())
        start = call.at + 1
        yield b"" if call.time is None else digest.digest()


def shared(each: Iterable[Sequence[bytes]]) -> Iterator[int]:
    """For each run's marks, how many of its first calls an earlier run has too."""
    seen: set[bytes] = set()
    for own in each:
        yield max((count for count, mark in enumerate(own, 1) if mark in seen), default=0)
        seen.update(filter(None, own))
