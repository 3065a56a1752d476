"""Pins, approvals and strikes: checking them, and finding their place."""

import os
from contextlib import suppress

from msgspec import structs

from carryon.checkpoint.describe import Describer
from carryon.core.entries import MISSING, Approval, Pin, Steering, Strike
from carryon.core.identity import Sender
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths
from carryon.core.records import is_carrier
from carryon.errors import CarryOnError, ConversationError, StoreError
from carryon.runtime.journal import Clock
from carryon.runtime.openings import steering_in
from carryon.runtime.projects import Projects
from carryon.runtime.session import Session
from carryon.runtime.sessions import Sessions
from carryon.runtime.traffic import Traffic
from carryon.runtime.visiting import Place, Visits, Which
from carryon.store.openings import Opening
from carryon.workspace.objects import Objects


def _require_standing(entry: Steering, earlier: list[Steering]) -> None:
    if entry.withdrawn:
        lineage = Lineage()
        for other in earlier:
            lineage.add(1, other)
        lineage.require_standing(entry)


class Steerer:
    def __init__(
        self,
        sessions: Sessions,
        traffic: Traffic,
        projects: Projects,
        objects: Objects | None,
        clock: Clock,
    ) -> None:
        self._sessions, self._traffic, self._projects = sessions, traffic, projects
        self._visits, self._objects, self._clock = Visits(sessions, traffic), objects, clock
        self._workspace = projects.workspace
        self._waiting: dict[str, list[Steering]] = {}  # by caller, before any conversation

    def waiting(self, session: Session) -> list[Steering]:
        """What was pinned or approved before the caller's first view. A preview leaves it waiting."""
        caller = session.conversation.caller
        return (
            self._waiting.get(caller, []) if session.rehearsing else self._waiting.pop(caller, [])
        )

    def name_of(self, path: str | os.PathLike[str]) -> str:
        return Paths(self._objects.workspace if self._objects else "").name(os.fspath(path))

    def approval_of(self, path: str | os.PathLike[str], reason: str) -> Approval:
        """Of a file as it is now."""
        name = self.name_of(path)
        version = self._objects.version(name, approved=True) if self._objects else None
        if version == MISSING:
            raise CarryOnError(f"there is no file {name} to approve in {self._workspace}")
        return Approval(at=self._clock(), path=name, version=version, reason=reason)

    def pin(self, text: str, withdrawn: bool, project: bool, which: Which, sender: Sender) -> None:
        if not text.strip():
            raise CarryOnError("a pin needs some text")
        pin = Pin(at=self._clock(), text=text, withdrawn=withdrawn, project=project)
        if project:
            self._projects.add(sender.caller, pin)
        elif withdrawn and self._is_in_project(pin, sender.caller):
            raise ConversationError(f"{text!r} is a rule of the project: withdraw it from there")
        else:
            self.steer(pin, which, sender)

    def approve(
        self, path: str | os.PathLike[str], reason: str, project: bool, which: Which, sender: Sender
    ) -> None:
        approval = self.approval_of(path, reason)
        if not (project and self._workspace):
            self.steer(approval, which, sender)
            return
        # The project's other conversations hear of it when the file comes up. The one that it was
        # given in hears at once, if it is clear which that is.
        approval, place = structs.replace(approval, project=True), None
        is_first = self._is_before_any(which, sender)
        with suppress(*([ConversationError] if which is None else [])):
            place = None if is_first else self._visits.locate(which, sender)
        if place and place.session:
            with place.session.lock:
                self._traffic.pull(place.session)
                self._require_comparable(place.session, place.step, approval)
        self._projects.add(sender.caller, approval)
        if is_first:
            self._waiting.setdefault(sender.caller, []).append(approval)
        elif place:
            self._place(approval, place)

    def unapprove(self, path: str | os.PathLike[str], which: Which, sender: Sender) -> None:
        entry = Approval(at=self._clock(), path=self.name_of(path), withdrawn=True)
        if self._is_in_project(entry, sender.caller):
            self._projects.add(sender.caller, structs.replace(entry, project=True))
        else:
            self.steer(entry, which, sender)

    def strike(self, key: str, which: Which, sender: Sender) -> str:
        place = self._visits.locate(which, sender)
        with self._visits.at_end(place) as (session, tip):
            lineage = session.lineage_at(tip)
        if key not in lineage.records or not is_carrier(lineage.records[key]):
            raise ConversationError(f"that conversation has no carrier {key!r}")
        describer = Describer(lineage.records, lineage, self._workspace)
        summary = describer.lines(lineage.records[key], 0)[0]
        self._place(Strike(at=self._clock(), key=key, summary=summary), place)
        return summary

    def _is_in_project(self, entry: Pin | Approval, caller: str) -> bool:
        if not self._workspace:
            return False
        standing = self._traffic.attempt(lambda _: self._projects.standing(caller))
        return bool(standing and standing.lineage.stands(entry))

    def _is_before_any(self, which: Which, sender: Sender) -> bool:
        return which is None and not sender.name and not self._sessions.served(sender.caller)

    def steer(self, entry: Steering, which: Which, sender: Sender) -> None:
        """Add an entry to one conversation."""
        waiting = self._waiting.get(sender.caller, [])
        if self._is_before_any(which, sender) and (waiting or not entry.withdrawn):
            _require_standing(entry, waiting)
            self._waiting[sender.caller] = [*waiting, entry]
        else:
            self._place(entry, self._visits.locate(which, sender))

    def _place(self, entry: Steering, place: Place) -> None:
        session = place.session
        if place.opening or not session:
            self._place_in_opening(entry, place)
            return
        with session.lock:
            for _ in self._traffic.attempts(session):
                step = place.step if place.is_exact else session.newest_after(place.step)
                if isinstance(entry, Approval):
                    self._require_comparable(session, step, entry)
                session.steer(entry, step)
            if session.is_ahead and not session.steps:  # no view would commit it later
                raise StoreError(self._traffic.failure or "other writers kept committing first")

    def _place_in_opening(self, entry: Steering, place: Place) -> None:
        openings = self._sessions.openings
        with openings.lock:
            before = openings.read(place.opening) or Opening(0, 0, ())
            if place.is_exact and before.views > 1 and not entry.project:
                raise ConversationError(
                    "more than one run may have opened with this history, and none has a reply yet: "
                    "give each a name=, or wait for its first reply"
                )
            _require_standing(entry, steering_in(before.entries))
            after = Opening(self._clock(), before.views, (*before.entries, entry))
            openings.write(place.opening, after, before)

    def _require_comparable(self, session: Session, step: str, approval: Approval) -> None:
        session.require_workspace(self._workspace)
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
