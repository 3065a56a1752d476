"""Bringing a history to its conversation, and committing what is added on top of all that is stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from carryon import recall
from carryon.core.entries import Steering
from carryon.core.identity import Sender
from carryon.errors import ConversationError
from carryon.runtime.finding import Found, run_alias
from carryon.runtime.openings import keys_of, steering_in
from carryon.runtime.session import Session
from carryon.runtime.sessions import Sessions
from carryon.runtime.traffic import Traffic
from carryon.store.openings import Opening
from carryon.wire.request import Request

type Which = Sequence[Any] | Mapping[str, Any] | str | None  # a history, a request, or an id
type Work = Callable[[Session], object]

_TOO_SOON = "nothing is archived before the first reply"
TRIES = 2  # to find a history's conversation, when twins keep getting there first


class Place(NamedTuple):
    """What a caller means: a step of a conversation, or else the opening of one."""

    session: Session | None
    step: str = ""  # its hash
    is_exact: bool = False  # else the conversation is meant as it is now, on the step's branch
    opening: Sequence[str] = ()  # its keys


class Visits:
    def __init__(self, sessions: Sessions, traffic: Traffic) -> None:
        self._sessions, self._traffic, self._openings = sessions, traffic, sessions.openings

    @contextmanager
    def visit(self, request: Request, sender: Sender, work: Work | None) -> Iterator[Session]:
        """A history's session, locked, once `work` is committed. With none, no view is served."""
        tries = 0
        while True:
            session, found = self._sessions.of(request, sender, bool(work), tries >= TRIES)
            with session.lock:
                session.follow(request, is_sent=bool(work))
                if not session.id:
                    self._open(session, sender, work)
                if not session.id or self._commit(session, found, sender, work):
                    self._sessions.note(session, found, sender)
                    yield session
                    return
            tries += 1

    def _commit(self, session: Session, found: Found, sender: Sender, work: Work | None) -> bool:
        """False if the conversation turns out to have gone on with someone else's words."""
        for attempt in self._traffic.attempts(session):  # the first commit wins
            if not (found.is_certain or session.is_continued()):
                if attempt:  # it holds steps of this history by now
                    self._sessions.drop(session)
                return False
            self._sessions.prepare(session, found, sender, take=True)
            session.settle(is_sent=bool(work))
            self._sessions.introduce(session, sender)
            if work:
                work(session)
        return True

    def _steering(self, session: Session, sender: Sender) -> list[Steering]:
        opening = self._openings.read(keys_of(session.sent, sender))
        return steering_in(opening.entries) if opening else []

    def _open(self, session: Session, sender: Sender, work: Work | None) -> None:
        """Serve a head, and keep its entries for the first reply."""
        session.settle()
        session.add_all(self._steering(session, sender))
        if not work:
            return
        work(session)
        keys, entries = keys_of(session.sent, sender), session.newest_entries()
        with self._openings.lock:
            before = self._openings.read(keys) or Opening(0, 0, ())
            meanwhile = [entry for entry in steering_in(before.entries) if entry not in entries]
            served = Opening(session.now(), before.views + 1, (*entries, *meanwhile))
            self._openings.write(keys, served, before)

    @contextmanager
    def rehearsal(self, request: Request, sender: Sender) -> Iterator[Session]:
        """A history's session, locked. Nothing that is added to it is kept."""
        session, found = self._sessions.of(request, sender, is_served=False)
        with session.lock:
            session.follow(request)
            self._traffic.pull(session)
            self._sessions.prepare(session, found, sender, take=False)
            if session.tip and (run := run_alias(sender)):
                session.know_as(run)  # a resumed run may compact before its first call
            with session.rehearsal():
                if not session.id:
                    session.add_all(self._steering(session, sender))
                yield session

    def locate(self, which: Which, sender: Sender, to_read: bool = False) -> Place:
        """With `to_read`, a checkpoint that twins share will do, since it is the same in both."""
        if isinstance(which, str):
            store = self._traffic.store
            stored, step = recall.locate(store, which, to_read, caller=sender.caller)
            return Place(self._sessions.get(stored.id, Sender(sender.caller, stored.name)), step)
        if which is not None:
            return self._of_history(Request(which), sender)
        if sender.name:
            session = self._sessions.named(sender)
        else:
            key, id = self._sessions.only(sender.caller)
            if not id:
                return Place(None, opening=[key])
            session = self._sessions.stored(id, sender.caller)
        with session.lock:
            self._traffic.pull(session)
            if sender.name and not session.tip:
                return Place(None, opening=[session.root])
            return Place(session, session.tip)

    def _of_history(self, request: Request, sender: Sender) -> Place:
        if not request.messages:
            raise ConversationError("the history is empty")
        with self.visit(request, sender, work=None) as session:
            opening = () if session.id else keys_of(session.sent, sender)
            return Place(session, session.steps[-1].hash, is_exact=True, opening=opening)

    def branch_at(self, place: Place) -> tuple[str, list[str]]:
        """A conversation's id and the hashes of its steps up to a place, once all are archived."""
        session = place.session
        if not (session and session.id):
            raise ConversationError(_TOO_SOON)
        with session.lock:
            self._traffic.push(session)
            is_newest = place.step == session.tip and not place.is_exact
            tip = session.answered(place.step) if is_newest else place.step
            # A conversation that this process has not served is left in the store.
            return session.id, session.branch(tip) or self._traffic.store.branch(session.id, tip)

    @contextmanager
    def at_end(self, place: Place) -> Iterator[tuple[Session, str]]:
        """A place's session, locked and up to date, and the last step that the place takes in."""
        session = place.session
        if not session:
            raise ConversationError(_TOO_SOON)
        with session.lock:
            self._traffic.pull(session)
            if place.is_exact:
                yield session, place.step
            else:
                yield session, session.answered(session.newest_after(place.step))
