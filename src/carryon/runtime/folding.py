"""When a view is folded. A fold that goes wrong never fails the agent's request."""

import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from msgspec import structs

from carryon import models
from carryon.calls.tools import Tools
from carryon.core import payoff, policy
from carryon.core.entries import Fold
from carryon.core.gauge import Gauge
from carryon.core.policy import Limits
from carryon.core.presets import AGENT, NONE, PRESETS
from carryon.core.records import is_carrier
from carryon.core.usage import Usage
from carryon.errors import SettingsError, needing
from carryon.fold import stages
from carryon.fold.job import Job, Occasion, Scanned
from carryon.fold.validate import FoldRefused
from carryon.runtime import caching, rereading, sizes
from carryon.runtime.briefing import Briefing
from carryon.runtime.containing import Container
from carryon.runtime.gauging import Gauging
from carryon.runtime.served import Served
from carryon.runtime.session import Session
from carryon.settings import Settings
from carryon.wire.asking import can_ask
from carryon.wire.request import Request
from carryon.workspace.objects import Objects

if TYPE_CHECKING:
    from carryon.runtime.scanning import Scanner

FITS_ANYWHERE = 1_800  # tokens; below this the model's window isn't looked up
RETRY_SHARE = 1 / 8  # of the budget, by which a view must grow before a failed fold is tried again
MOST_WAITING = 1.5  # times the budget, to which a view may grow while a brief is written
BRIEF_ROOM = 1_000  # tokens for its instruction

log = logging.getLogger("carryon")


class _Pace:
    """What was learned about one conversation. It is not stored."""

    def __init__(self) -> None:
        self.gauge = Gauge()
        self.gauging = Gauging(self.gauge)
        self.failed_at = math.inf  # the view's size when a fold last failed


def _model(session: Session, request: Request, size: int) -> str:
    """Its name, unless the request is so small that loading the table of models isn't worth it."""
    return request.model if size + session.fixed_tokens() > FITS_ANYWHERE else ""


def _cache(session: Session, request: Request, size: int) -> payoff.Cache:
    return caching.terms(_model(session, request, size), request.fields, session.markers)


def _is_folded(session: Session) -> bool:
    """Whether the last fold saw the newest step."""
    return session.lineage.tracked == len(session.steps)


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
        self.briefing: Briefing | None = None
        if settings.model == AGENT and self._preset.rules:
            self.briefing = Briefing(settings.instructions, spent)
        elif model or settings.model not in ("", NONE, AGENT):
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
        self._pace(session).gauging.reported(session, served, used)

    def overflowed(self, session: Session, served: Served, window: int | None) -> None:
        self._pace(session).gauge.overflowed(served.view_tokens, window)

    def _limits(self, session: Session, request: Request, size: int, growth: float) -> Limits:
        window = self._settings.window or models.window_of(_model(session, request, size))
        return self._pace(session).gauge.limits(
            self._settings.budget * growth, window, session.fixed_tokens(), request.reply_room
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
            now=session.now(),
            recall=session.recall_tool(self._settings.recall),
            brief=self.briefing.brief(session) if self.briefing else None,
        )

    def _is_due(self, session: Session, request: Request, size: int, limits: Limits) -> bool:
        last = session.lineage.fold
        tail = session.steps[last.through if last else session.head :]
        if policy.is_over(size, tail, last, limits):
            return True
        if last and last.growth > 1:  # the agent needs all the room that it has been given
            return False
        cache = _cache(session, request, size)
        return payoff.pays(tail, last, self._settings.budget, cache, caching.idle(session))

    def _waits(self, session: Session, request: Request, size: int, limits: Limits) -> bool:
        """Whether to put off a fold for a brief. With the cache gone, waiting would cost too much."""
        if not (self.briefing and session.id and session.takes_text(request)):
            return False
        is_cached = caching.idle(session) <= _cache(session, request, size).life
        has_room = size <= min(limits.budget * MOST_WAITING, limits.free - BRIEF_ROOM)
        return is_cached and has_room and can_ask(request) and self.briefing.waits(session)

    def _is_wanted(
        self, session: Session, request: Request, size: int, limits: Limits, scanned: Scanned
    ) -> bool:
        """Whether to fold a view that could also be sent as it is."""
        if self._preset.rules:
            was_put_off = bool(self.briefing and self.briefing.is_waiting(session))
            due = was_put_off or self._is_due(session, request, size, limits)
        else:
            due = any(map(is_carrier, scanned.edits))
        just_failed = 0 <= size - self._pace(session).failed_at < limits.budget * RETRY_SHARE
        if not due or just_failed:
            return False
        if policy.is_mostly_words(size, session.steps, session.head, limits):
            return False
        return not self._waits(session, request, size, limits)

    def fold(self, session: Session, request: Request, force: bool) -> Fold | None:
        """A validated fold, if one is due."""
        last, shown, pace = session.lineage.fold, sizes.shown(session), self._pace(session)
        size = sizes.of_view(session) + pace.gauge.hidden(session.lineage.tracked)
        limits = self._limits(session, request, size, last.growth if last else 1.0)
        was_too_long = size > limits.free and pace.gauge.ceiling < math.inf
        if not shown or (_is_folded(session) and not was_too_long):
            return None
        scanned = self.scanner.scanned(session) if self.scanner else Scanned()
        pressed = force or session.view_lost or policy.is_urgent(size, shown, limits)
        if not pressed and not self._is_wanted(session, request, size, limits, scanned):
            return None
        if session.rehearsing:  # a preview's failure must not hold back the real fold
            pace = _Pace()
        pace.failed_at = size
        with self._contained("fold"):
            fold = self._attempt(session, request, size, scanned, pressed)
            # A refusal is not remembered, or another replica would answer a retry differently.
            pace.failed_at = math.inf
            return fold
        return None

    def _growth(self, session: Session) -> float:
        last = session.lineage.fold
        if not last:
            return 1.0
        if rereading.is_looping(session.steps, last, self._tools):
            return min(last.growth * policy.GROWTH, policy.MOST_GROWTH)
        return last.growth

    def _attempt(
        self, session: Session, request: Request, size: int, scanned: Scanned, pressed: bool
    ) -> Fold | None:
        signed = any(step.signed for step in session.steps)
        if signed and not session.takes_text(request):
            return None
        growth = self._growth(session)
        preset = structs.replace(self._preset, rules=True) if pressed else self._preset
        job = self._job(session, self._limits(session, request, size, growth))
        repairs = signed and session.view_lost
        occasion = Occasion(session.wire(request).NAME, size, signed, _is_folded(session), repairs)
        try:
            fold = stages.fold(structs.replace(job, preset=preset, scanned=scanned), occasion)
        except FoldRefused as reason:
            log.debug("A fold at #%d was refused: %s", len(session.steps), reason)
            return None
        if not pressed and fold.after > size * policy.MOST_LEFT:
            return None
        return structs.replace(fold, growth=growth)

    def prepare(self, session: Session, request: Request, folded: bool) -> bool:
        """Let a model work ahead of the next fold. True if that is the agent's, on a brief."""
        if self.briefing and folded:
            self.briefing.folded(session)
        if self.scanner and session.id:
            with self._contained("scan"):
                if folded:
                    self.scanner.folded(session)
                limits = self._limits(session, request, sizes.of_view(session), growth=1)
                self.scanner.advance(session, limits.budget)
        return bool(self.briefing and self.briefing.wants(session))

    def handoff(self, session: Session) -> str:
        window = self._settings.window or models.DEFAULT_WINDOW
        limits = Gauge().limits(self._settings.budget, window)
        return stages.handoff(self._job(session, limits))
