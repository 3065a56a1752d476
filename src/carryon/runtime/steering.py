"""Pins and approvals: checking them, and finding their place in a conversation."""

import os

from carryon.core.entries import MISSING, Approval, Pin, Steering
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths
from carryon.errors import CarryOnError, ConversationError, StoreError
from carryon.runtime.journal import Clock
from carryon.runtime.session import Session
from carryon.runtime.sessions import Sessions, Which
from carryon.runtime.traffic import Traffic
from carryon.workspace.objects import Objects


class Steerer:
    def __init__(
        self,
        sessions: Sessions,
        traffic: Traffic,
        objects: Objects | None,
        workspace: str,
        clock: Clock,
    ) -> None:
        self._sessions, self._traffic, self._objects = sessions, traffic, objects
        self._workspace, self._clock = workspace, clock
        self._waiting: dict[str, list[Steering]] = {}  # by caller, before any conversation

    def waiting(self, caller: str, take: bool = True) -> list[Steering]:
        """What was pinned or approved before the caller's first view."""
        return self._waiting.pop(caller, []) if take else self._waiting.get(caller, [])

    def pin(self, text: str, withdrawn: bool = False) -> Pin:
        if not (withdrawn or text.strip()):
            raise CarryOnError("a pin needs some text")
        return Pin(at=self._clock(), text=text, withdrawn=withdrawn)

    def approval(
        self, path: str | os.PathLike[str], reason: str = "", withdrawn: bool = False
    ) -> Approval:
        name = Paths(self._objects.workspace if self._objects else "").name(os.fspath(path))
        if withdrawn:
            return Approval(at=self._clock(), path=name, withdrawn=True)
        version = self._objects.version(name, approved=True) if self._objects else None
        if version == MISSING:
            raise CarryOnError(f"there is no file {name} to approve in {self._workspace}")
        return Approval(at=self._clock(), path=name, version=version, reason=reason)

    def steer(self, entry: Steering, which: Which, caller: str) -> None:
        before_any = which is None and not self._sessions.has_served(caller)
        if before_any and (not entry.withdrawn or caller in self._waiting):
            self._wait(entry, caller)
            return
        session, step = self._sessions.locate(which, caller)
        # A history names its exact step. An id means the conversation as it is now.
        is_exact = not session.id or not (which is None or isinstance(which, str))
        with session.lock:
            for _ in self._traffic.attempts(session):
                place = step if is_exact else session.newest_after(step)
                if isinstance(entry, Approval):
                    session.require_workspace(self._workspace)
                    self._require_comparable(session, place, entry)
                session.steer(entry, place)
            if session.is_ahead and not session.steps:  # no view would commit it later
                raise StoreError(self._traffic.failure or "other writers kept committing first")

    def _wait(self, entry: Steering, caller: str) -> None:
        if entry.withdrawn:
            lineage = Lineage()
            for waiting in self._waiting[caller]:
                lineage.add(1, waiting)
            lineage.require_standing(entry)
        self._waiting.setdefault(caller, []).append(entry)

    def _require_comparable(self, session: Session, step: str, approval: Approval) -> None:
        if not self._objects or approval.withdrawn:
            return
        sightings = session.lineage_at(step).ledger.sightings
        files = [each for path, each in sightings.items() if "://" not in path]
        alike = [sightings[approval.path]] if approval.path in sightings else files
        if not all(self._objects.can_compare(first.version) for first, *_ in alike):
            raise ConversationError(
                "that conversation's versions come from its own program's `versions` function: "
                f"approve {approval.path} there"
            )
