"""When a view is folded. A fold that goes wrong never fails the agent's request."""

import logging
import math
from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from msgspec import structs

from carryon import models
from carryon.calls.tools import Tools
from carryon.core import policy
from carryon.core.entries import Fold
from carryon.core.policy import Gauge, Limits
from carryon.core.presets import PRESETS
from carryon.core.records import is_carrier
from carryon.core.usage import Usage
from carryon.errors import SettingsError, needing
from carryon.fold import stages
from carryon.fold.job import Job, Occasion, Scanned
from carryon.fold.validate import FoldRefused
from carryon.runtime import rereading, sizes
from carryon.runtime.containing import Container
from carryon.runtime.served import Served
from carryon.runtime.session import Session
from carryon.settings import Settings
from carryon.wire.request import Request
from carryon.workspace.objects import Objects

if TYPE_CHECKING:
    from carryon.runtime.scanning import Scanner

FITS_ANYWHERE = 1_800  # tokens; below this the model's window isn't looked up
IDLE_STEPS = 3  # a wait before any of these newest steps counts as a pause
RETRY_SHARE = 1 / 8  # of the budget, by which a view must grow before a failed fold is tried again

log = logging.getLogger("carryon")


class _Pace:
    """What was learned about one conversation. It is not stored."""

    def __init__(self) -> None:
        self.gauge = Gauge()
        self.failed_at = math.inf  # the view's size when a fold last failed


def _idle(session: Session) -> float:
    """The longest wait before any of the newest steps."""
    times = filter(None, map(session.seen, session.steps[-IDLE_STEPS:]))
    return max((later - earlier for earlier, later in pairwise(times)), default=0.0)


class Folding:
    def __init__(
        self,
        settings: Settings,
        objects: Objects | None,
        tools: Tools,
        model: Any,
        spent: Callable[[str, Usage], object],
    ) -> None:
        """`model` is a pydantic-ai model, where the caller has built one."""
        self._settings, self._tools, self._objects = settings, tools, objects
        self._contained = Container()
        self._paces: WeakKeyDictionary[Session, _Pace] = WeakKeyDictionary()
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

    def _pace(self, session: Session) -> _Pace:
        return self._paces.setdefault(session, _Pace())

    def reported(self, session: Session, served: Served, used: Usage) -> None:
        self._pace(session).gauge.reported(served.view_tokens, used.prompt, used.output)

    def overflowed(self, session: Session, served: Served, window: int | None) -> None:
        self._pace(session).gauge.overflowed(served.view_tokens, window)

    def _limits(self, session: Session, request: Request, size: int, growth: float) -> Limits:
        fixed = session.fixed_tokens()
        model = request.model if size + fixed > FITS_ANYWHERE else ""
        window, rewrite = models.terms_of(model)
        window = self._settings.window or window
        return self._pace(session).gauge.limits(
            self._settings.budget * growth, window, fixed, request.reply_room, rewrite
        )

    def _job(self, session: Session, limits: Limits) -> Job:
        return Job(
            steps=session.steps,
            head=session.head,
            lineage=session.lineage,
            pool=session.pool(),
            tools=self._tools,
            objects=self._objects,
            limits=limits,
            date=session.date,
            recall=self._settings.recall or session.recall_tool(),
        )

    def fold(self, session: Session, request: Request, force: bool) -> Fold | None:
        """A validated fold, if one is due."""
        last, shown, size = session.lineage.fold, sizes.shown(session), sizes.of_view(session)
        pace = self._pace(session)
        growth = last.growth if last else 1.0
        limits = self._limits(session, request, size, growth)
        again = session.lineage.tracked == len(session.steps)
        was_too_long = size > limits.free and pace.gauge.ceiling < math.inf
        if not shown or (again and not was_too_long):
            return None
        scanned = self.scanner.scanned(session) if self.scanner else Scanned()
        pressed = force or session.view_lost or policy.is_urgent(size, shown, limits)
        if self._preset.rules:
            due = policy.is_due(size, session.steps, last, limits, _idle(session))
        else:
            due = any(map(is_carrier, scanned.edits))
        if not pressed and (
            not due
            or 0 <= size - pace.failed_at < limits.budget * RETRY_SHARE
            or policy.is_mostly_words(size, session.steps, session.head, limits)
        ):
            return None
        signed = any(step.signed for step in session.steps)
        if signed and not session.takes_text(request):
            return None
        if session.rehearsing:  # a preview's failure must not hold back the real fold
            pace = _Pace()
        pace.failed_at = size
        with self._contained("fold"):
            if last and rereading.is_looping(session.steps, last, self._tools):
                growth = min(growth * 2, policy.MOST_GROWTH)
                limits = self._limits(session, request, size, growth)
            preset = structs.replace(self._preset, rules=True) if pressed else self._preset
            job = structs.replace(self._job(session, limits), preset=preset, scanned=scanned)
            repairs = signed and session.view_lost
            occasion = Occasion(session.wire(request).NAME, size, signed, again, repairs)
            try:
                fold = stages.fold(job, occasion)
            except FoldRefused as reason:
                # A refusal is not remembered, or another replica would answer a retry differently.
                pace.failed_at = math.inf
                log.debug("A fold at #%d was refused: %s", len(session.steps), reason)
                return None
            pace.failed_at = math.inf
            if not pressed and fold.after > size * policy.MOST_LEFT:
                return None
            return structs.replace(fold, at=session.now(), growth=growth)
        return None

    def scan(self, session: Session, request: Request, folded: bool) -> None:
        """Let the fold model, if there is one, work ahead of the next fold."""
        if self.scanner and session.id:
            with self._contained("scan"):
                if folded:
                    self.scanner.folded(session)
                limits = self._limits(session, request, sizes.of_view(session), growth=1)
                self.scanner.advance(session, limits.budget)

    def handoff(self, session: Session) -> str:
        window = self._settings.window or models.DEFAULT_WINDOW
        limits = Gauge().limits(self._settings.budget, window, fixed=0, reply=0, rewrite=0)
        return stages.handoff(self._job(session, limits))
