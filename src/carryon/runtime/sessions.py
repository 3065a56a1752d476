"""The conversations that one `Context` has in memory, and which of them a caller means."""

import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

from carryon import recall
from carryon.core.usage import Usage
from carryon.errors import ConversationError
from carryon.runtime.journal import Clock
from carryon.runtime.session import Session, root_of
from carryon.runtime.traffic import Traffic
from carryon.wire.history import identify
from carryon.wire.request import Request

type Which = Sequence[Any] | Mapping[str, Any] | str | None  # a history, a request, or an id

MOST_BYTES = 400_000_000  # beyond it, idle sessions are dropped, and rebuilt if they go on
LEAST_WEIGHT = 100_000
RECENT = 3  # conversations of each caller that are tried before a history is read


class Sessions:
    def __init__(self, traffic: Traffic, workspace: str, clock: Clock) -> None:
        self._traffic, self._workspace, self._clock = traffic, workspace, clock
        # For each caller, the ids of a few conversations. One with no reply yet has an empty id,
        # under its head's hash.
        self._served: dict[str, dict[str, str]] = {}
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._weights: dict[str, int] = {}
        self._lobbies: dict[str, Session] = {}
        self._lock = threading.Lock()

    def has_served(self, caller: str) -> bool:
        return caller in self._served

    def get(self, id: str | None, caller: str) -> Session:
        with self._lock:
            held, key = (self._sessions, id) if id else (self._lobbies, caller)
            if key not in held:
                held[key] = Session(id or "", caller, self._workspace, self._clock)
            if id:
                self._sessions.move_to_end(id)
            return held[key]

    def of(self, messages: Sequence[Any], caller: str) -> Session:
        """The session of a history. One that opens like a recent one needn't be read to tell."""
        for id in tuple(self._served.get(caller, {}).values()):
            if (session := self._sessions.get(id)) and session.opens(messages):
                return self.get(id, caller)
        return self.get(identify(messages, root_of(caller, self._workspace)), caller)

    def note(self, session: Session, caller: str) -> None:
        """Remember that a conversation was served, and keep memory bounded."""
        with self._lock:
            served = self._served.setdefault(caller, {})
            for step in session.steps[: session.head]:
                for hash in (*step.marks, step.hash):
                    served.pop(hash, None)
            served[session.id or session.steps[-1].hash] = session.id
            while len(served) > RECENT:
                del served[next(iter(served))]
            if session.id in self._sessions:
                self._weights[session.id] = max(session.weight, LEAST_WEIGHT)
            weight = sum(self._weights.values())
            while weight > MOST_BYTES and len(self._sessions) > 1:
                # Those that the store can give back go first, the least lately used among them.
                idle = min(list(self._sessions.values())[:-1], key=lambda s: s.is_ahead)
                weight -= self._weights.pop(self._sessions.pop(idle.id).id, 0)

    def locate(self, which: Which, caller: str) -> tuple[Session, str]:
        """The session that the caller means, and the hash of a step in it."""
        if which is None:
            return self.only(caller)
        if isinstance(which, str):
            conversation, step = recall.locate(self._traffic.store, which, caller=caller)
            return self.get(conversation.id, caller), step
        request = Request(which)
        if not request.messages:
            raise ConversationError("the history is empty")
        session = self.of(request.messages, caller)
        with session.lock:
            session.follow_messages(request.messages)
            for _ in self._traffic.attempts(session):
                session.settle(self.get(None, caller))
            self.note(session, caller)
            return session, session.steps[-1].hash

    def only(self, caller: str) -> tuple[Session, str]:
        """The one conversation that was served here, or else stored, and its newest step."""
        served = list(self._served.get(caller, {}).items())
        if not served:
            stored = self._traffic.store.conversations(caller=caller, workspace=self._workspace)
            served = [(conversation.id, conversation.id) for conversation in stored]
        if len(served) != 1:
            count = "more than one conversation" if served else "no conversation yet"
            raise ConversationError(
                f"there is {count}: pass conversation=, a history or a checkpoint id"
            )
        ((key, id),) = served
        session = self.get(id, caller)
        with session.lock:
            self._traffic.pull(session)
            return session, session.tip if id else key


def summed(first: Usage, second: Usage) -> Usage:
    return first + second
