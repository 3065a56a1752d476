"""Deleting a workspace's conversations once they have been idle for long enough."""

import logging
import threading

from carryon.errors import StoreError
from carryon.runtime.journal import Clock
from carryon.settings import Settings
from carryon.store import forgetting
from carryon.store.store import Store

DAY = 86_400
INTERVAL = 3_600  # seconds between two sweeps

log = logging.getLogger("carryon")


class Retention:
    def __init__(self, store: Store, settings: Settings, clock: Clock) -> None:
        self._store, self._settings, self._clock = store, settings, clock
        self._swept = 0.0
        self._sweeping: threading.Thread | None = None
        self._lock = threading.Lock()

    def start_if_due(self) -> None:
        """A sweep has a thread of its own, so that no view waits for it."""
        if not self._settings.retention:
            return
        with self._lock:
            is_running = self._sweeping and self._sweeping.is_alive()
            if not is_running and self._clock() - self._swept > INTERVAL:
                self._swept = self._clock()
                self._sweeping = threading.Thread(target=self._sweep, name="carryon-retention")
                self._sweeping.start()

    def _sweep(self) -> None:
        limit = self._swept - self._settings.retention * DAY
        try:
            old = self._store.older_than(limit, workspace=self._settings.workspace)
            forgetting.forget(self._store.database, [each.id for each in old], idle_since=limit)
        except StoreError as error:
            log.warning("Old conversations were not deleted: %s", error)

    def finish(self) -> None:
        if self._sweeping:
            self._sweeping.join()
