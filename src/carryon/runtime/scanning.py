"""When the fold model scans. It works in the background, and its edits wait for the next fold."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from weakref import WeakKeyDictionary

from carryon.calls.tools import Tools
from carryon.core.presets import Preset
from carryon.core.records import ModelRecord
from carryon.core.usage import Usage
from carryon.fold.job import Scanned
from carryon.fold.model import scan
from carryon.fold.model.client import FoldModel
from carryon.fold.model.shapes import Candidate
from carryon.runtime import sizes
from carryon.runtime.session import Session

FIRST_SCAN = 0.3  # of the budget: a shorter run may never fold, and couldn't repay a scan
INTERVAL = 0.3  # of the budget, between scans
REACH = 4  # intervals; steps that are older and still unscanned are left to the rules
MOST_DELAY = 32

log = logging.getLogger("carryon")


class _Progress:
    """How far one conversation has been scanned."""

    def __init__(self, through: int) -> None:
        self.through = self.tried = through
        self.hash = ""  # of the step `tried`
        self.candidates: list[Candidate] = []
        self.edits: dict[str, ModelRecord] = {}
        self.running: Future[scan.Result] | None = None
        self.delay = 1  # in intervals


class Scanner:
    def __init__(
        self, model: FoldModel, preset: Preset, tools: Tools, workspace: str,
        spent: Callable[[str, Usage], object],
    ) -> None:  # fmt: skip
        self.model, self._preset, self._tools, self._workspace = model, preset, tools, workspace
        self.outcomes: Counter[str] = Counter()  # of edits and of failed scans
        self.usage = Usage(calls=0)  # of all its calls
        self._spent = spent
        self._progress: WeakKeyDictionary[Session, _Progress] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def _count(self, conversation: str, used: Usage) -> None:
        self.usage += used
        self._spent(conversation, used)

    def _of(self, session: Session) -> _Progress:
        """A session's progress, with the result of a finished scan taken in."""
        with self._lock:
            progress, fold = self._progress.get(session), session.lineage.fold
            if progress is None or (
                progress.hash and not session.has(progress.tried, progress.hash)
            ):
                if progress and progress.running:  # it was scanning a branch that was left
                    progress.running.cancel()
                progress = self._progress[session] = _Progress(fold.scanned if fold else 0)
            if progress.running and progress.running.done():
                self._collect(progress, progress.running)
            return progress

    def _collect(self, progress: _Progress, done: Future[scan.Result]) -> None:
        progress.running = None
        if done.cancelled():
            return
        if error := done.exception():
            # The message is left out, since a provider's error may quote the conversation or a key.
            reason = (
                f"scan failed: {type(error).__name__} {getattr(error, 'status_code', '')}".strip()
            )
            if reason not in self.outcomes:
                log.warning("The fold model's %s. The rules fold without it.", reason)
            self.outcomes[reason] += 1
            progress.delay = min(progress.delay * 2, MOST_DELAY)
            return
        result = done.result()
        self.outcomes.update({f"dropped: {reason}": n for reason, n in result.dropped.items()})
        self.outcomes["accepted"] += len(result.edits)
        refused = result.dropped and not result.edits
        progress.delay = min(progress.delay * 2, MOST_DELAY) if refused else 1
        progress.through, progress.candidates = progress.tried, result.candidates
        progress.edits |= {edit.key: edit for edit in result.edits}

    def scanned(self, session: Session) -> Scanned:
        """The edits for the next fold. One whose record has moved on to another version is dropped."""
        progress, records = self._of(session), session.lineage.records
        progress.edits = {
            key: edit
            for key, edit in progress.edits.items()
            if edit.version == (records[key].version if key in records else 0)
        }
        return Scanned(tuple(progress.edits.values()), progress.through)

    def folded(self, session: Session) -> None:
        """A scan that is still running is late."""
        if (progress := self._of(session)).running:
            progress.delay = min(progress.delay * 2, MOST_DELAY)

    def advance(self, session: Session, budget: int) -> None:
        """Start a scan, if one is due."""
        progress, steps = self._of(session), session.steps
        interval = self._preset.scan_every or budget * INTERVAL
        fresh = sum(step.tokens for step in steps[max(progress.tried, session.head) :])
        is_unfolded = session.lineage.fold is None
        too_short = (
            self._preset.rules and is_unfolded and sizes.of_view(session) < budget * FIRST_SCAN
        )
        if progress.running or too_short or fresh < interval * progress.delay:
            return
        after, room = len(steps) - 1, interval * REACH
        while after > progress.through and (room := room - steps[after].tokens) > 0:
            after -= 1
        records = session.lineage.records.copy()
        for edit in self.scanned(session).edits:
            records.put(edit)
        snapshot = scan.Scan(
            list(steps), after, records, progress.candidates, self._tools, self._workspace,
            self._preset.rules, partial(self._count, session.id),
        )  # fmt: skip
        progress.tried, progress.hash = len(steps), steps[-1].hash
        progress.running = self.model.start(scan.run(snapshot, self.model))

    def wait(self) -> None:
        """Wait for the running scans. A replay does, since its agent takes no time."""
        with self._lock:
            running = [progress.running for progress in self._progress.values() if progress.running]
        wait(running)
        with self._lock:
            for progress in self._progress.values():
                if progress.running in running and progress.running:
                    self._collect(progress, progress.running)
