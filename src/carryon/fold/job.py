"""Everything that a fold works from."""

import time
from collections.abc import Callable, Sequence

from msgspec import Struct, field

from carryon.calls.tools import Tools
from carryon.checkpoint.pool import Pool
from carryon.core.lineage import Lineage
from carryon.core.policy import Limits
from carryon.core.presets import Preset
from carryon.core.records import ModelRecord
from carryon.core.steps import Step
from carryon.fold.brief.reading import Brief
from carryon.workspace.objects import Objects


class Scanned(Struct, frozen=True):
    """What a fold model has proposed since the last fold, and the newest step that it has seen."""

    edits: tuple[ModelRecord, ...] = ()
    through: int = 0


class Job(Struct, frozen=True):
    steps: Sequence[Step]
    head: int  # how many of the steps are always sent
    lineage: Lineage
    pool: Pool
    tools: Tools
    objects: Objects | None
    limits: Limits
    date: Callable[[int], str]  # of a step, where it is known
    now: float = field(default_factory=time.time)
    recall: str = ""  # the name of the agent's recall tool
    preset: Preset = Preset()
    scanned: Scanned = Scanned()
    brief: Brief | None = None
    elsewhere: bool = False  # the checkpoint is for a new conversation

    @property
    def workspace(self) -> str:
        return self.objects.workspace if self.objects else ""


class Occasion(Struct, frozen=True):
    """The view that a fold is made for."""

    wire: str
    size: int  # tokens of checkpoint and live tail before the fold
    signed: bool = False  # its thinking is bound to the old view, so kept steps must be quoted
    again: bool = False  # it shortens the last fold's checkpoint, which the provider found too long
    repairs: bool = False  # without it, the view would hold thinking bound to a view now lost
