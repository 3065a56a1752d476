"""Everything that a checkpoint is written from."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from carryon.checkpoint.pool import Pool
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths
from carryon.core.policy import Limits
from carryon.core.presets import Preset
from carryon.core.records import Records
from carryon.core.steps import Step


class Material(Struct, frozen=True):
    steps: Sequence[Step]
    head: int  # how many of the steps are always sent
    records: Records
    lineage: Lineage
    pool: Pool
    paths: Paths
    workspace: str
    working_folder: str  # as the client or a call gave it
    checked: bool  # whether files were checked
    limits: Limits
    preset: Preset
    now: float
    date: Callable[[int], str]  # of a step, where it is known
    recall: str  # the name of the agent's recall tool
    elsewhere: bool  # the checkpoint is for a new conversation
    as_result: bool  # its quoted output will be carried as a tool result
