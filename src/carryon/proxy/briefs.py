"""The call for a brief: the request that was just answered, again, with one instruction added.

The client never sees it. Its headers, with their credentials, are held only until it ends.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import aiohttp

from carryon.core.usage import Usage
from carryon.proxy.replies import Reader

type Send = Callable[[], Awaitable[aiohttp.ClientResponse]]
type Then = Callable[[str, Usage], object]

# A provider or a gateway would take the call for a retry of the agent's.
OF_ONE_CALL = ("Idempotency-Key", "X-Client-Request-Id")

log = logging.getLogger("carryon")


class Briefs:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._running: set[asyncio.Task[None]] = set()

    def start(self, send: Send, then: Then) -> None:
        """`then` is given the reply's text, which is empty if it failed or called a tool."""
        task = asyncio.create_task(self._run(send, then))
        self._running.add(task)
        task.add_done_callback(self._running.discard)

    async def _run(self, send: Send, then: Then) -> None:
        reader = Reader(0, {})
        try:
            async with asyncio.timeout(self._seconds), await send() as reply:
                if not reply.ok:
                    log.info("The call for a brief failed: status %d", reply.status)
                reader = Reader(reply.status, reply.headers)
                async for chunk in reply.content.iter_any():
                    reader.feed(chunk)
                reader.finish()
        except (aiohttp.ClientError, TimeoutError) as error:
            log.info("The call for a brief failed: %s", type(error).__name__)
        then(reader.closing, reader.usage)

    def close(self) -> None:
        for task in self._running:
            task.cancel()
