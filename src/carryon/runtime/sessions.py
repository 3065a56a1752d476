"""The conversations that one `Context` has in memory, and their traffic with the store."""

import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from operator import add
from typing import Any

from msgspec import structs

from carryon.core.messages import digest
from carryon.errors import ConversationError, StoreError
from carryon.runtime.session import Session
from carryon.store.store import Store, Usage
from carryon.wire.history import identify

MOST_BYTES = 400_000_000  # beyond it, idle sessions are dropped, and rebuilt if they go on
LEAST_WEIGHT = 100_000
MOST_OPENINGS = 1_000  # histories with entries and no reply yet
ATTEMPTS = 8  # to commit, when others keep committing first
PAUSE = 10.0  # seconds without the store, after it was slow to fail

log = logging.getLogger("carryon")


def summed(first: Usage, second: Usage) -> Usage:
    return Usage(*map(add, structs.astuple(first), structs.astuple(second), strict=False))


class Sessions:
    def __init__(self, store: Store, workspace: str) -> None:
        self.store, self._workspace = store, workspace
        self.fold_usage = Usage(calls=0)
        self.failure = ""  # why the store last failed; empty while it works
        # For each caller, the ids of a few conversations. One with no reply yet has an empty id,
        # under its head's hash.
        self.served: dict[str, dict[str, str]] = {}
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._weights: dict[str, int] = {}
        self._lobbies: dict[str, Session] = {}
        self._lock = threading.Lock()
        self._retry_at = 0.0

    def root(self, caller: str) -> str:
        return digest(caller, self._workspace).hex()

    def get(self, id: str | None, caller: str) -> Session:
        with self._lock:
            held, key = (self._sessions, id) if id else (self._lobbies, caller)
            if key not in held:
                held[key] = Session(id or "", caller, self._workspace, self.root(caller))
            if id:
                self._sessions.move_to_end(id)
            return held[key]

    def of(self, messages: Sequence[Any], caller: str) -> Session:
        """The session of a history. One that opens like a recent one needn't be read to tell."""
        for id in tuple(self.served.get(caller, {}).values()):
            if (session := self._sessions.get(id)) and session.history.opens(messages):
                return self.get(id, caller)
        return self.get(identify(messages, self.root(caller)), caller)

    def note(self, session: Session, caller: str) -> None:
        """Remember that a conversation was served, and keep memory bounded."""
        openings = session.journal.entries
        while not session.id and len(openings) > MOST_OPENINGS:
            del openings[next(iter(openings))]
        with self._lock:
            served = self.served.setdefault(caller, {})
            for step in session.steps[: session.history.head]:
                for hash in (*step.marks, step.hash):
                    served.pop(hash, None)
            served[session.id or session.steps[-1].hash] = session.id
            while len(served) > 3:
                del served[next(iter(served))]
            if session.id in self._sessions:
                self._weights[session.id] = max(session.weight, LEAST_WEIGHT)
            weight = sum(self._weights.values())
            while weight > MOST_BYTES and len(self._sessions) > 1:
                # Those that the store can give back go first, the least lately used among them.
                idle = min(list(self._sessions.values())[:-1], key=lambda s: s.journal.is_ahead)
                weight -= self._weights.pop(self._sessions.pop(idle.id).id, 0)

    def _try[T](self, action: Callable[[Store], T], otherwise: T) -> T:
        started = time.monotonic()
        if started < self._retry_at:
            return otherwise
        try:
            return action(self.store)
        except StoreError as error:
            with self._lock:
                is_new, self.failure = not self.failure, str(error)
            if is_new:
                log.warning(
                    "%s. Going on from memory; steps will be archived when it is back.", error
                )
            if time.monotonic() - started > 0.5:
                self._retry_at = time.monotonic() + PAUSE
            return otherwise

    def add_usage(self, conversation: str, used: Usage) -> None:
        self._try(lambda store: store.add_usage(conversation, used), None)

    def add_fold_usage(self, conversation: str, used: Usage) -> None:
        self.fold_usage = summed(self.fold_usage, used)
        self._try(lambda store: store.add_usage(conversation, used, folding=True), None)

    def attempts(self, session: Session) -> Iterator[None]:
        """Run the loop's body on top of all that others have committed, until it commits."""
        for _ in range(ATTEMPTS):
            self.pull(session)
            yield
            if session.offline or self.push(session):
                return

    def only(self, caller: str) -> tuple[Session, str]:
        """The one conversation that was served here, or else stored, and its newest step."""
        served = list(self.served.get(caller, {}).items())
        if not served:
            stored = self.store.conversations(caller=caller, workspace=self._workspace)
            served = [(conversation.id, conversation.id) for conversation in stored]
        if len(served) != 1:
            count = "more than one conversation" if served else "no conversation yet"
            raise ConversationError(
                f"there is {count}: pass conversation=, a history or a checkpoint id"
            )
        ((key, id),) = served
        session = self.get(id, caller)
        with session.lock:
            self.pull(session)
            return session, session.journal.tip if id else key

    def pull(self, session: Session) -> None:
        gave_way = self._try(session.journal.pull, None) if session.id else False
        session.offline = gave_way is None
        if gave_way:
            session.forget_lineage()

    def push(self, session: Session) -> bool:
        """False if another commit came first. A store that is down doesn't count as that."""
        revision = session.journal.conversation.revision
        won = self._try(session.journal.push, None) if session.id else None
        if won and self.failure and session.journal.conversation.revision > revision:
            self.failure = ""
            log.info("The store is back.")
        return won is not False
