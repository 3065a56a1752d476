"""The two things that serving a view can add to a conversation: a notice, and a fold.

Neither may fail the agent's request. If one goes wrong, the view is served without it.
"""

import gc
import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from msgspec import structs

from carryon import models, wire
from carryon.calls.tools import Tools
from carryon.core import policy
from carryon.core.entries import Fold, Notice
from carryon.core.policy import Limits
from carryon.core.presets import PRESETS
from carryon.core.records import is_carrier
from carryon.errors import SettingsError, needing
from carryon.fold import stages
from carryon.fold.job import Job, Occasion, Scanned
from carryon.fold.validate import FoldRefused
from carryon.runtime import rereading
from carryon.runtime.session import Session
from carryon.settings import Settings
from carryon.store.store import Usage
from carryon.wire.request import Request
from carryon.workspace import watch
from carryon.workspace.objects import Objects

if TYPE_CHECKING:
    from carryon.runtime.scanning import Scanner

FITS_ANYWHERE = 1_800  # tokens; below this the model's window isn't looked up

log = logging.getLogger("carryon")


def _wire(session: Session, request: Request) -> wire.Wire:
    evidence = (message.wire for message in session.history.messages)
    fields = {**request.fields, "tools": session.fixed.values.get("tools")}
    return wire.choose(evidence, session.history.sources, fields)


def _takes_text(session: Session, request: Request) -> bool:
    """Whether a message may be added after the history's last."""
    if session.history.sources[-1].get("type") == "compaction_trigger":
        return False
    if session.history.messages[-1].role != "agent":
        return True
    return not _wire(session, request).PREFILLS and all(c.result for c in session.steps[-1].calls)


@contextmanager
def _uncollected() -> Iterator[None]:
    """A fold makes thousands of containers and no cycle. They would set off whole-heap collections."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _idle(session: Session) -> float:
    """The longest wait before any of the newest steps."""
    links = filter(None, (session.journal.links.get(step.hash) for step in session.steps[-3:]))
    return max((b.seen - a.seen for a, b in pairwise(links)), default=0.0)


class Folding:
    def __init__(
        self,
        settings: Settings,
        objects: Objects | None,
        model: Any,
        spent: Callable[[str, Usage], object],
    ) -> None:
        """`model` is a pydantic-ai model, where the caller has built one."""
        self._settings, self._tools, self._objects = settings, Tools(settings.tools), objects
        self._logged: set[str] = set()
        if settings.preset not in PRESETS:
            raise SettingsError(f"preset must be one of: {', '.join(PRESETS)}")
        self._preset = PRESETS[settings.preset]
        self.scanner: Scanner | None = None
        if model or settings.model:
            with needing("model"):
                from carryon.fold.model.client import FoldModel
                from carryon.runtime import scanning
            workspace = objects.workspace if objects else ""
            self.scanner = scanning.Scanner(
                FoldModel(settings, model), self._preset, self._tools, workspace, spent
            )
        elif not self._preset.rules:
            raise SettingsError(f"the preset {settings.preset} needs a fold model: set `model`")

    @contextmanager
    def _contained(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (kind := f"{what} {type(error).__name__}") not in self._logged:
                self._logged.add(kind)
                log.exception("A %s failed; the view is served without it.", what)

    def notice(self, session: Session, request: Request) -> None:
        if not (self._objects or session.lineage.undelivered) or not _takes_text(session, request):
            return
        with self._contained("notice"):
            steps, found = session.steps, None
            if self._objects and (
                found := watch.look(steps, session.lineage, self._objects, self._tools)
            ):
                session.add(found)
            if text := watch.tell(steps, session.lineage, found, self._tools):
                session.add(Notice(at=time.time(), text=text, wire=_wire(session, request).NAME))

    def _limits(self, session: Session, request: Request, size: int, growth: float) -> Limits:
        fixed = session.fixed_tokens()
        model = request.model if size + fixed > FITS_ANYWHERE else ""
        window, rewrite = models.terms_of(model)
        window = self._settings.window or window
        return session.gauge.limits(
            self._settings.budget * growth, window, fixed, request.reply_room, rewrite
        )

    def _job(self, session: Session, limits: Limits) -> Job:
        recall = self._settings.recall or session.fixed.recall_tool()
        return Job(
            session.steps, session.history.head, session.lineage, session.pool(),
            self._tools, self._objects, limits, session.date, recall,
        )  # fmt: skip

    def fold(self, session: Session, request: Request, force: bool) -> Fold | None:
        """A validated fold, if one is due."""
        last, shown, size = session.lineage.fold, session.shown(), session.size()
        growth = last.growth if last else 1.0
        limits = self._limits(session, request, size, growth)
        again = session.lineage.tracked == len(session.steps)
        was_too_long = size > limits.free and session.gauge.ceiling < math.inf
        if not shown or (again and not was_too_long):
            return None
        scanned = self.scanner.scanned(session) if self.scanner else Scanned()
        pressed = force or session.journal.view_lost or policy.is_urgent(size, shown, limits)
        if self._preset.rules:
            due = policy.is_due(size, session.steps, last, limits, _idle(session))
        else:
            due = any(map(is_carrier, scanned.edits))
        if not pressed and (
            not due
            or 0 <= size - session.failed_at < limits.budget / 8
            or policy.is_mostly_words(size, session.steps, session.history.head, limits)
        ):
            return None
        signed = any(step.signed for step in session.steps)
        if signed and not _takes_text(session, request):
            return None
        session.failed_at = size
        with self._contained("fold"), _uncollected():
            if last and rereading.is_looping(session.steps, last, self._tools):
                growth = min(growth * 2, policy.MOST_GROWTH)
                limits = self._limits(session, request, size, growth)
            preset = structs.replace(self._preset, rules=True) if pressed else self._preset
            job = structs.replace(self._job(session, limits), preset=preset, scanned=scanned)
            repairs = signed and session.journal.view_lost
            occasion = Occasion(_wire(session, request).NAME, size, signed, again, repairs)
            try:
                fold = stages.fold(job, occasion)
            except FoldRefused as reason:
                # A refusal is not remembered, or another replica would answer a retry differently.
                session.failed_at = math.inf
                log.debug("A fold at #%d was refused: %s", len(session.steps), reason)
                return None
            session.failed_at = math.inf
            if not pressed and fold.after > size * policy.MOST_LEFT:
                return None
            return structs.replace(fold, growth=growth)
        return None

    def scan(self, session: Session, request: Request, folded: bool) -> None:
        """Let the fold model, if there is one, work ahead of the next fold."""
        if self.scanner and session.id:
            with self._contained("scan"):
                if folded:
                    self.scanner.folded(session)
                self.scanner.advance(
                    session, self._limits(session, request, session.size(), 1).budget
                )

    def handoff(self, session: Session) -> str:
        """`session` must be a copy, since its lineage takes in a look that is never stored."""
        if self._objects and (
            found := watch.look(session.steps, session.lineage, self._objects, self._tools)
        ):
            session.lineage.add(len(session.steps), found)
        limits = session.gauge.limits(
            self._settings.budget, self._settings.window or models.DEFAULT_WINDOW, 0, 0, 0
        )
        return stages.handoff(self._job(session, limits))
