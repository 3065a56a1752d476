"""A fork's log repeats the calls that came before the fork. They were paid for once, and count once."""

from collections.abc import Iterable, Iterator, Sequence

from carryon.core.messages import digest
from carryon.logs.run import Run


def marks(run: Run) -> Iterator[bytes]:
    """One for each call, of all up to its reply. Without a time, a copy can't be told from a rerun."""
    mark, start = b"", 0
    for call in run.calls:
        mark = digest(mark.hex(), ascii((call, run.messages[start : call.at + 1])))
        start = call.at + 1
        yield b"" if call.time is None else mark


def shared(each: Iterable[Sequence[bytes]]) -> Iterator[int]:
    """For each run's marks, how many of its first calls an earlier run has too."""
    seen: set[bytes] = set()
    for own in each:
        yield max((count for count, mark in enumerate(own, 1) if mark in seen), default=0)
        seen.update(filter(None, own))
