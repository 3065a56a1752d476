"""The tokens that a provider reported, whichever way it spelled them."""

from collections.abc import Iterable
from functools import reduce
from operator import add, sub

from msgspec import Struct, structs


class Usage(Struct, frozen=True):
    """For one call, or summed over several. `Usage(calls=0)` is the start of a sum."""

    prompt: int = 0  # all that the model read, `cached` and `written` included
    cached: int = 0  # read from the cache
    output: int = 0  # `reasoning` included
    unfolded: int = 0  # what `prompt` would have been with the full history
    calls: int = 1
    written: int = 0  # to the cache, `written_long` included
    written_long: int = 0  # at the dearer rate, for an hour or more
    reasoning: int = 0

    @staticmethod
    def total(each: Iterable[Usage]) -> Usage:
        return reduce(add, each, Usage(calls=0))

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(add, structs.astuple(self), structs.astuple(other), strict=True))

    def __sub__(self, other: Usage) -> Usage:
        return Usage(*map(sub, structs.astuple(self), structs.astuple(other), strict=True))


class UsageNames(Struct, frozen=True, kw_only=True):
    """Where one API or SDK keeps each count. A dot leads into an inner object."""

    sign: str  # a field that tells this spelling from the others
    prompt: tuple[str, ...]  # summed, since some leave the cache's share out of their input
    output: str
    cached: str
    written: str = ""
    written_long: str = ""
    reasoning: str = ""
    adds_reasoning: bool = False  # `output` leaves it out
