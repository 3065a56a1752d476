"""Calls that a caller's own function makes in the background, and that the agent never waits for."""

import asyncio
import contextvars
import inspect
import logging
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

log = logging.getLogger("carryon")


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


class Asides:
    def __init__(self) -> None:
        self._closed = False
        self._awaiting: set[Future[Any]] = set()

    def start(self, call: Callable[[], Any], then: Callable[[Any], object]) -> None:
        """`then` is given what the call returns, or None if it fails."""
        # Frameworks find their stream and their tracer in context variables, so the call has none.
        threading.Thread(
            target=self._run,
            args=(call, then, _running_loop()),
            name="carryon-brief",
            daemon=True,
            context=contextvars.Context(),
        ).start()

    def _run(
        self,
        call: Callable[[], Any],
        then: Callable[[Any], object],
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        try:
            result = call()
            if inspect.isawaitable(result):
                result = self._finish(result, loop)
        except Exception as error:
            # Its message is left out, since it may quote the conversation or a key.
            log.info("The call for a brief failed: %s", type(error).__name__)
            result = None
        if not self._closed:
            then(result)

    def _finish(self, awaitable: Awaitable[Any], loop: asyncio.AbstractEventLoop | None) -> Any:
        """An async client belongs to the caller's event loop, if there is one."""
        if loop is None:
            return asyncio.run(_awaited(awaitable))
        future = asyncio.run_coroutine_threadsafe(_awaited(awaitable), loop)
        self._awaiting.add(future)
        future.add_done_callback(self._awaiting.discard)
        return future.result()

    def close(self) -> None:
        self._closed = True
        for future in list(self._awaiting):
            future.cancel()
