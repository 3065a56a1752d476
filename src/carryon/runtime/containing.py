"""Keeping a fault in CarryOn from failing the agent's request."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("carryon")


class Container:
    """Swallows the errors of a block, and logs each kind once."""

    def __init__(self) -> None:
        self._logged: set[tuple[str, type]] = set()

    @contextmanager
    def __call__(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if (what, type(error)) not in self._logged:
                self._logged.add((what, type(error)))
                log.exception("A %s failed; the view is served without it.", what)
