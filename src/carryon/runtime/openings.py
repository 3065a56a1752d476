"""Runs whose first reply is still to come. They are known only by their head.

Twins can't be told from retries yet, so each view of a head is made afresh, and only its pins and
approvals last from one view to the next. The first reply takes the entries over.
"""

import threading
from collections import OrderedDict
from collections.abc import Sequence

from carryon.core.entries import Entry, Steering
from carryon.core.identity import Sender
from carryon.core.steps import Step
from carryon.runtime.journal import Clock
from carryon.runtime.traffic import Traffic
from carryon.store.openings import Opening, key_of

LIFE = 86_400  # seconds; after that, a run that opens alike is taken to be another
MOST_IN_MEMORY = 10_000


def keys_of(head: Sequence[Step], sender: Sender) -> list[str]:
    """A head's key comes last, after those that it had before the client added to it."""
    hashes = (hash for step in head for hash in (*step.marks, step.hash))
    return [key_of(hash, sender.client.session) for hash in hashes]


def steering_in(entries: Sequence[Entry]) -> list[Steering]:
    return [entry for entry in entries if isinstance(entry, Steering)]


class Openings:
    def __init__(self, traffic: Traffic, workspace: str, clock: Clock) -> None:
        self._traffic, self._workspace, self._clock = traffic, workspace, clock
        # Those with no entries, which are not worth a write, and those that the store failed to take.
        self._unstored: OrderedDict[str, Opening] = OrderedDict()
        self.lock = threading.RLock()  # hold it from a read to the write that follows from it

    def read(self, keys: Sequence[str]) -> Opening | None:
        stored = self._traffic.attempt(lambda store: store.openings.read(keys)) or {}
        found = {key: self._unstored.get(key) or stored.get(key) for key in keys}
        if own := stored.get(keys[-1]) if keys else None:
            found[keys[-1]] = max(own, found[keys[-1]] or own, key=lambda opening: opening.at)
        fresh = {key: each for key, each in found.items() if each and self._is_fresh(each)}
        if not fresh:
            return None
        own = fresh.pop(keys[-1], None) or Opening(self._clock(), 0, ())
        earlier = [entry for opening in fresh.values() for entry in steering_in(opening.entries)]
        return Opening(own.at, own.views, (*earlier, *own.entries))

    def _is_fresh(self, opening: Opening) -> bool:
        return self._clock() - opening.at < LIFE

    def write(self, keys: Sequence[str], opening: Opening, replaces: Opening | None) -> None:
        is_stored = False
        if opening.entries or (replaces and replaces.entries):
            expired = self._clock() - LIFE
            is_stored = bool(
                self._traffic.attempt(
                    lambda store: store.openings.write(
                        keys, keys[-1], opening, self._workspace, expired
                    )
                )
            )
        with self.lock:
            for key in keys:
                self._unstored.pop(key, None)
            if (opening.views or opening.entries) and not (is_stored and opening.entries):
                self._unstored[keys[-1]] = opening
            if len(self._unstored) > MOST_IN_MEMORY:
                self._unstored.popitem(last=False)

    def answered(self, keys: Sequence[str], opening: Opening) -> None:
        """A reply has taken an opening's entries. Twins that still wait keep all but its pins."""
        is_private = any(not entry.project for entry in steering_in(opening.entries))
        views = max(opening.views - 1, 0)
        entries = opening.entries if views and not is_private else ()
        self.write(keys, Opening(opening.at, views, entries), opening)
