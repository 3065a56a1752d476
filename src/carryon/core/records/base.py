"""What all records share."""

from typing import ClassVar, Literal

from msgspec import Struct

type Kind = Literal["external object", "information product", "situated state", "execution context"]
type Outcome = Literal["works", "ran", "failed", "unfinished", "running", "refused"]
type About = tuple[tuple[str, int], ...]  # objects, each with the step whose version of it is meant


class Base(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False, tag_field="type"):
    kind: ClassVar[Kind] = "execution context"
    key: str
    steps: tuple[int, ...]  # its sources: the first, and the latest few
    version: int = 1

    @property
    def step(self) -> int:
        return self.steps[-1]
