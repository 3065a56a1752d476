"""What the parts of the Tracker share while they read steps."""

from collections import defaultdict
from typing import NamedTuple

from carryon.checkpoint.pool import Pool
from carryon.core.paths import Paths
from carryon.core.records import File, Records, Words
from carryon.fold.draft import Draft


class Evidence(NamedTuple):
    """An output that a later finding may rest on."""

    step: int
    source: str
    output: str
    given: str  # the call's own input


class Tracking:
    def __init__(self, records: Records, pool: Pool, paths: Paths) -> None:
        self.draft = Draft(records)
        self.pool, self.paths = pool, paths
        self.evidence: list[Evidence] = []
        self.inputs: dict[int, str] = defaultdict(str)  # of each step's calls
        files = sorted(records.warm(File), key=lambda file: file.changed_at)
        # The step of each file's last change, the latest last.
        self.changed = {file.path: file.changed_at for file in files if file.change}
        self.unanswered = [words.key for words in records.warm(Words) if not words.answered]
        self.question = (0, "")  # the agent's last prose since the user last spoke, and its step
