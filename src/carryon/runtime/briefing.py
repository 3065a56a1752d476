"""When the agent's own model is asked for a brief, and how long a fold waits for it.

A fold that is due is put off for a few steps while the brief is written, so the agent never waits,
and each fold has one brief, of its last steps. The caller makes the call: CarryOn has no credentials.
Nothing here is stored. After a restart, or on another replica, the brief is asked for again.
"""

import logging
import threading
from collections.abc import Callable
from weakref import WeakKeyDictionary

from carryon.core.records import BriefLine
from carryon.core.usage import Usage
from carryon.fold.brief import asking, reading
from carryon.fold.brief.reading import Brief
from carryon.runtime import sizes
from carryon.runtime.session import Session

MOST_STEPS = 6  # that a fold waits
MOST_SKIPPED = 16  # folds without a brief, after several have failed
_NO_TEXT = "The call for a brief failed, was cut off, or called a tool"
_JUNK = "A brief was not in the form asked for"
_LATE = "A brief was late"
_UNSUPPORTED = "No new line of a brief passed the checks"
_NOT_ASKED = "A brief was due, but nothing asked for one, as `Context.brief` does"

log = logging.getLogger("carryon")


class _Wish:
    """The brief that one fold waits for."""

    def __init__(self, session: Session, step: int) -> None:
        self.step, self.hash = step, session.steps[step - 1].hash
        self.after = session.lineage.tracked  # which tells the fold before it
        self.asked: Brief | None = None  # the view, as yet with no reply
        self.brief: Brief | None = None
        self.failure = ""

    def is_for(self, session: Session) -> bool:
        return self.after == session.lineage.tracked and session.has(self.step, self.hash)


class _Record:
    """How one conversation's briefs have gone."""

    def __init__(self) -> None:
        self.wish: _Wish | None = None
        self.skipping = 0  # folds that are still to go without
        self.pause = 0  # how many, after the next failure


class Briefing:
    """Hold a session's lock to pass it to any method."""

    def __init__(self, extra: str, spent: Callable[[str, Usage], object]) -> None:
        self._extra, self._spent = extra, spent
        self._records: WeakKeyDictionary[Session, _Record] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._logged: set[str] = set()

    def _record(self, session: Session) -> _Record:
        with self._lock:
            return self._records.setdefault(session, _Record())

    def _wish(self, session: Session) -> _Wish | None:
        wish = self._record(session).wish
        return wish if wish and wish.is_for(session) else None

    def waits(self, session: Session) -> bool:
        """Whether to put off a fold that is due."""
        record, wish, now = self._record(session), self._wish(session), len(session.steps)
        if wish is None:
            if not (record.skipping or session.rehearsing):
                record.wish = _Wish(session, now)
            return not record.skipping
        is_coming = wish.asked and not (wish.brief or wish.failure)
        # A request that is sent again gets the view that it got before.
        return now == wish.step or bool(is_coming and now - wish.step < MOST_STEPS)

    def is_waiting(self, session: Session) -> bool:
        """Whether a fold was put off. It stays due, though the reason for it may have passed."""
        return self._wish(session) is not None

    def wants(self, session: Session) -> bool:
        wish = self._wish(session)
        return bool(wish and not wish.asked and wish.step == len(session.steps))

    def instruction(self, session: Session, step: int, tip: str) -> str:
        """Asks about the view that ended at a step. Nothing, if a brief was asked for already."""
        wish, fold = self._wish(session), session.lineage.fold
        tail = [each for each in sizes.shown(session) if each.number <= step]
        if (wish and wish.asked) or not (tail and session.has(step, tip)):
            return ""
        wish = self._record(session).wish = _Wish(session, step)
        self._logged.add(_NOT_ASKED)  # where the caller does ask, a missed chance is no fault
        steps = (*session.steps[: session.head], *tail)
        wish.asked = Brief(reading.read(""), fold.checkpoint if fold else "", steps)
        return asking.instruction(tail, session.lineage.records, self._extra)

    def take(self, session: Session, tip: str, text: str, used: Usage) -> None:
        """The reply to `instruction`, which is empty if the call failed."""
        if used.prompt or used.output:
            self._spent(session.id, used)
        wish = self._record(session).wish
        if not (wish and wish.asked and wish.hash == tip):
            return
        reply = reading.read(text)
        if reply.points:
            wish.brief = Brief(reply, wish.asked.checkpoint, wish.asked.steps)
        else:
            wish.failure = _JUNK if text else _NO_TEXT

    def brief(self, session: Session) -> Brief | None:
        wish = self._wish(session)
        return wish.brief if wish else None

    def folded(self, session: Session) -> None:
        """Briefs that go unused only cost, so after each the pause before the next one doubles."""
        record = self._record(session)
        wish, record.wish = record.wish, None
        record.skipping = max(record.skipping - 1, 0)
        if not wish:
            return
        lines = session.lineage.records.warm(BriefLine)
        if not wish.asked:
            self._warn(_NOT_ASKED)
        elif wish.brief and any(line.written == wish.step for line in lines):
            record.pause = 0
        else:
            record.skipping = record.pause
            record.pause = min(record.pause * 2 or 1, MOST_SKIPPED)
            self._warn(_UNSUPPORTED if wish.brief else wish.failure or _LATE)

    def _warn(self, reason: str) -> None:
        if reason not in self._logged:
            self._logged.add(reason)
            log.warning("%s. The fold went ahead without it.", reason)
