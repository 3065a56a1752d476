"""`Context` for the event loop: on worker threads, and unable to fail a request."""

import asyncio
import logging
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from msgspec import Raw, Struct, structs

from carryon.context import Context, Served
from carryon.core.identity import Sender
from carryon.core.messages import Json
from carryon.core.usage import Usage
from carryon.errors import HistoryError
from carryon.proxy import body
from carryon.proxy.briefs import Briefs, Send
from carryon.proxy.metrics import Metrics
from carryon.proxy.receiving import Body, TooLarge
from carryon.recall import PLUGIN_MARK
from carryon.wire.asking import with_instruction
from carryon.wire.foreign import ForeignHistory
from carryon.wire.refusals import Refusal

WORKERS = 16  # as many as the store has connections

log = logging.getLogger("carryon")


class Call(Struct, frozen=True):
    """One model call, as it goes upstream."""

    request: Json
    sender: Sender
    served: Served
    data: bytes | None  # None if the client's own bytes will do


def _to_fold(data: Body) -> Json | None:
    """The request, unless it has no history or comes from an agent whose plugin folds it."""
    request = body.split(data)
    tools = request.get("tools") if request else None
    described = bytes(tools) if isinstance(tools, Raw) else str(tools).encode(errors="replace")
    return None if PLUGIN_MARK.encode() in described else request


class Views:
    """With `shadow`, views are made and counted, and never sent."""

    def __init__(self, context: Context, metrics: Metrics, shadow: bool) -> None:
        self._context, self._metrics, self._shadow = context, metrics, shadow
        self._workers = ThreadPoolExecutor(WORKERS, "carryon")
        self._briefs = Briefs(context.settings.model_timeout)
        self._logged: set[type] = set()

    def passed_by(self, reason: ForeignHistory) -> None:
        if ForeignHistory not in self._logged:
            self._logged.add(ForeignHistory)
            log.warning("A request went on unchanged, since %s", reason)

    def _contained[T](self, action: Callable[[], T]) -> T | None:
        try:
            return action()
        except TooLarge:
            raise
        except ForeignHistory as error:
            self.passed_by(error)
            return None
        except HistoryError:  # the provider will say what is wrong with it
            return None
        except Exception as error:
            self._metrics.failures.inc()
            if type(error) not in self._logged:
                self._logged.add(type(error))
                # Without the error's message, which may quote the conversation.
                where = "".join(traceback.format_tb(error.__traceback__)).rstrip()
                log.error(
                    "%s in CarryOn; requests go on without it.\n%s", type(error).__name__, where
                )
            return None

    def _start[T](self, action: Callable[[], T]) -> asyncio.Future[T | None]:
        return asyncio.get_running_loop().run_in_executor(self._workers, self._contained, action)

    def _serve(self, request: Json, sender: Sender) -> Call:
        with self._metrics.view_seconds.time():
            served = self._context.serve(request, **structs.asdict(sender))
            data = body.join(served.view) if served.changed and not self._shadow else None
        self._metrics.folds.inc(served.folded)
        return Call(request, sender, served, data)

    async def call(self, data: Body, sender: Sender) -> Call | None:
        """None if the body holds no history that can be read."""

        def work() -> Call | None:
            request = _to_fold(data)
            return self._serve(request, sender) if request else None

        return await self._start(work)

    async def preview(self, data: Body, sender: Sender) -> bytes | None:
        """The view, if it isn't the request itself. Nothing is stored."""

        def work() -> bytes | None:
            if self._shadow or not (request := _to_fold(data)):
                return None
            view = self._context.view(request, preview=True, **structs.asdict(sender))
            return None if view == request else body.join(view)

        return await self._start(work)

    async def retry(self, call: Call, refusal: Refusal) -> Call | None:
        """The call after a harder fold, if that changed it."""

        def work() -> Call | None:
            self._context.refused(call.served, refusal)
            again = self._serve(call.request, call.sender)
            return again if again.data != call.data else None

        return None if self._shadow else await self._start(work)

    async def fold_next(self, call: Call, refusal: Refusal) -> None:
        if not self._shadow:
            await self._start(lambda: self._context.refused(call.served, refusal))

    def answered(self, call: Call, usage: Usage, closing: str) -> None:
        """It doesn't wait, since the client may have hung up on seeing the last event."""
        served, metrics = call.served, self._metrics
        metrics.views.inc()
        metrics.estimated.labels("full").inc(served.full_tokens)
        metrics.estimated.labels("view").inc(served.view_tokens)
        if closing and not self._shadow:
            self._start(lambda: self._context.replied(served, closing))
        if usage.prompt <= 0:
            return
        self._count(usage)
        if not self._shadow:  # its usage is the full history's, not the view's
            self._start(lambda: self._context.report(served, usage))

    def _count(self, usage: Usage) -> None:
        for name in ("prompt", "cached", "output"):
            self._metrics.reported.labels(name).inc(max(getattr(usage, name), 0))

    async def question(self, call: Call) -> bytes | None:
        """The request for a brief of this call's view. A shadow makes no call of its own."""

        def work() -> bytes | None:
            instruction = self._context.instruction(call.served)
            view = call.served.view
            return body.join(with_instruction(view, instruction)) if instruction else None

        return None if self._shadow else await self._start(work)

    def ask(self, call: Call, send: Send) -> None:
        def take(text: str, usage: Usage) -> None:
            self._count(usage)
            if usage.prompt > 0:
                self._metrics.estimated.labels("view").inc(call.served.view_tokens)
            self._start(lambda: self._context.briefed(call.served, text, usage))

        self._briefs.start(send, take)

    def close(self) -> None:
        self._briefs.close()
        self._workers.shutdown()
