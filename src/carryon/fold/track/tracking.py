"""What the parts of the Tracker share while they read steps."""

from collections import defaultdict
from typing import NamedTuple

from carryon.calls.shell.place import Shell
from carryon.checkpoint.pool import Pool
from carryon.core.paths import Paths
from carryon.core.records import Command, File, Records, Run, Words
from carryon.core.records.work import Scope
from carryon.fold.draft import Draft

LONGEST_SOURCE = 80  # characters that name where an output came from


class Evidence(NamedTuple):
    """An output that a later finding may rest on."""

    step: int
    source: str
    output: str
    given: str  # the call's own input


class Tracking:
    def __init__(
        self, records: Records, pool: Pool, paths: Paths, shell: Shell | None = None
    ) -> None:
        self.draft = Draft(records)
        self.pool, self.paths, self.shell = pool, paths, shell or Shell()
        self.evidence: list[Evidence] = []
        self.inputs: dict[int, str] = defaultdict(str)  # of each step's calls
        files = sorted(records.warm(File), key=lambda file: file.changed_at)
        # The step of each file's last change, the latest last.
        self.changed = {file.path: file.changed_at for file in files if file.change}
        commands = sorted(records.warm(Command), key=lambda command: command.step)
        # The keys of the failures that nothing has mended, and the step of each check's last pass.
        self.failing = {c.key: None for c in commands if c.failed and not c.mended_at}
        self.passed: dict[Scope, int] = {
            scope: c.step for c in commands if c.verdict == "passed" for scope in c.scopes
        }
        self.unanswered = [words.key for words in records.warm(Words) if not words.answered]
        self.spoke_at = max((words.step for words in records.warm(Words)), default=0)
        self.run = next(reversed(records.warm(Run)), None)  # the latest on a screen
        self.unpictured_at = 0  # the last step with a call there whose result had no picture
        self.secrets: list[str] = []  # those that the step in hand typed there
        self.question = (0, "")  # the agent's last prose since the user last spoke, and its step
