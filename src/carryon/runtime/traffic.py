"""The sessions' traffic with the store. When the store fails, they go on from memory."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from carryon.core.messages import Json
from carryon.core.usage import Usage
from carryon.errors import StoreError
from carryon.runtime.session import Session
from carryon.store.store import Store

ATTEMPTS = 8  # to commit, when others keep committing first
SLOW = 0.5  # seconds; a failure that takes longer is not waited for again at once
PAUSE = 10.0  # seconds without the store, after a slow failure

log = logging.getLogger("carryon")


class Traffic:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.failure = ""  # why the store last failed; empty while it works
        self._lock = threading.Lock()
        self._retry_at = 0.0

    def attempt[T](self, action: Callable[[Store], T]) -> T | None:
        """None if the store fails. An outage is logged once."""
        started = time.monotonic()
        if started < self._retry_at:
            return None
        try:
            return action(self.store)
        except StoreError as error:
            with self._lock:
                is_new, self.failure = not self.failure, str(error)
            if is_new:
                log.warning(
                    "%s. Going on from memory; steps will be archived when it is back.", error
                )
            if time.monotonic() - started > SLOW:
                self._retry_at = time.monotonic() + PAUSE
            return None

    def attempts(self, session: Session) -> Iterator[int]:
        """Run the loop's body on top of all that others have committed, until it commits."""
        for attempt in range(ATTEMPTS):
            self.pull(session)
            yield attempt
            if session.offline or self.push(session):
                return

    def pull(self, session: Session) -> None:
        if session.id:
            session.offline = True  # until the store has answered
            self.attempt(session.pull)

    def push(self, session: Session) -> bool:
        """False if another commit came first. A store that is down doesn't count as that."""
        if not session.id:
            return True
        revision = session.conversation.revision
        won = self.attempt(session.push)
        session.unarchived = won is None
        if won and self.failure and session.conversation.revision > revision:
            self.failure = ""
            log.info("The store is back.")
        return won is not False

    def archived(self, conversation: str, hashes: Sequence[str]) -> list[list[Json]] | None:
        return self.attempt(lambda store: store.messages(conversation, hashes))

    def add_usage(self, conversation: str, used: Usage) -> None:
        self.attempt(lambda store: store.add_usage(conversation, used))

    def add_fold_usage(self, conversation: str, used: Usage) -> None:
        self.attempt(lambda store: store.add_usage(conversation, used, folding=True))

    def store_works(self) -> bool:
        """A store that answers may still be damaged, or unable to take a write."""
        try:
            self.store.changes("")
        except StoreError:
            return False
        return not (self.failure or self.store.database.is_damaged)
