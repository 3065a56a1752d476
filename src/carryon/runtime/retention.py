"""Deleting a workspace's conversations once they have been idle for long enough."""

import logging

from carryon.errors import StoreError
from carryon.runtime.journal import Clock
from carryon.settings import Settings
from carryon.store.store import Store

DAY = 86_400
INTERVAL = 3_600  # seconds between two sweeps

log = logging.getLogger("carryon")


class Retention:
    def __init__(self, store: Store, settings: Settings, clock: Clock) -> None:
        self._store, self._settings, self._clock = store, settings, clock
        self._swept = 0.0

    def sweep(self) -> None:
        if not self._settings.retention or self._clock() - self._swept <= INTERVAL:
            return
        self._swept = self._clock()
        limit = self._swept - self._settings.retention * DAY
        try:
            old = self._store.older_than(limit, workspace=self._settings.workspace)
            self._store.forget([conversation.id for conversation in old])
        except StoreError as error:
            log.warning("Old conversations were not deleted: %s", error)
