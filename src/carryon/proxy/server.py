"""The HTTP server: who gets in, CarryOn's own paths, and the relay for all others."""

import asyncio
import gc
import logging
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from carryon import models
from carryon.context import Context
from carryon.errors import CarryOnError
from carryon.proxy import endpoints, mcp_messages, receiving, relay
from carryon.proxy.access import Access, Denied, split_token
from carryon.proxy.metrics import Metrics
from carryon.proxy.routes import Router
from carryon.proxy.senders import sender_of
from carryon.proxy.upstream import Upstream
from carryon.proxy.views import Views
from carryon.wire.foreign import ForeignHistory

BACKLOG = 1_024
HEALTH_SECONDS = 2
# A thread that reads a long history keeps the interpreter this long at each turn. Another request
# needs dozens of turns, so Python's 5 ms would stall it.
TURN_SECONDS = 0.0002
# A full collection walks every history in memory and stops all requests, to find almost no cycles.
COLLECT_AFTER = (20_000, 20, 100)
SIGNED = (
    "this request is signed with AWS credentials (SigV4). The signature covers the host and the body, "
    "so no proxy can pass it on. Use a Bedrock API key, in AWS_BEARER_TOKEN_BEDROCK"
)
NO_REGION = (
    "Bedrock has a host for each region. Name yours, as in "
    "--upstream https://bedrock-runtime.us-east-1.amazonaws.com"
)

log = logging.getLogger("carryon")


class _WithoutDetail(logging.LoggerAdapter[logging.Logger]):
    """aiohttp's errors quote malformed headers, and those may hold credentials."""

    def exception(self, msg: object, *args: object, **kwargs: object) -> None:
        error = kwargs.get("exc_info")
        self.logger.warning("A request failed: %s", type(error).__name__)

    def debug(self, msg: object, *args: object, **kwargs: object) -> None:
        pass


def _hang_up(server: web.Server) -> None:
    for connection in server.connections:
        if connection.transport:
            connection.transport.abort()


def bind(host: str, port: int) -> socket.socket:
    """Port 0 takes a free one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, OverflowError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CarryOnError(f"can't listen on {host}, port {port}: {cause}") from None


class Proxy:
    def __init__(
        self, context: Context, router: Router, access: Access, shadow: bool = False, run: str = ""
    ) -> None:
        """`run` is the id of the `carryon run` that it serves, if it serves one."""
        self._run = run
        self.metrics = Metrics()
        self._context, self._router, self._access = context, router, access
        self._views = Views(context, self.metrics, shadow)
        self._own = {"/metrics": self._metrics, "/mcp": self._mcp}

    @asynccontextmanager
    async def serving(self, listener: socket.socket, grace: float = 0.1) -> AsyncIterator[None]:
        """At the end, requests in progress get `grace` seconds."""
        upstream = Upstream()
        server = web.Server(
            partial(self._handle, upstream),
            handler_cancellation=True,  # a client that hangs up cancels its upstream call
            auto_decompress=False,
            access_log=None,
            logger=_WithoutDetail(log),
            max_line_size=2**16,
            max_field_size=2**16,
        )
        runner = web.ServerRunner(server, shutdown_timeout=grace)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=BACKLOG).start()
            sys.setswitchinterval(TURN_SECONDS)
            gc.set_threshold(*COLLECT_AFTER)
            asyncio.get_running_loop().run_in_executor(None, self._warm_up)
            yield
        finally:
            # Left alone, aiohttp would wait out its timeout twice.
            deadline = asyncio.get_running_loop().call_later(grace, _hang_up, server)
            await runner.cleanup()
            deadline.cancel()
            await upstream.close()
            self._views.close()

    def _warm_up(self) -> None:
        """Open the store and load the models' data, while the first request is still to come."""
        self._context.store_works()
        models.window_of("warm-up")

    async def _handle(self, upstream: Upstream, request: web.BaseRequest) -> web.StreamResponse:
        token, target = split_token(request)
        path = target.partition("?")[0]
        try:
            self._access.check_origin(request)
            if path == "/health":
                return await self._health()
            if own := self._own.get(path):
                # Prometheus and MCP clients send a bearer token. Elsewhere that is the provider's.
                bearer = request.headers.get("Authorization", "").removeprefix("Bearer ")
                return await own(request, self._access.caller(token or bearer))
            return await self._forward(upstream, request, target, self._access.caller(token))
        except Denied as denied:
            return endpoints.error(request, denied.status, denied.reason)
        except receiving.TooLarge as limit:
            return endpoints.error(request, 413, str(limit))

    async def _forward(
        self, upstream: Upstream, request: web.BaseRequest, target: str, caller: str
    ) -> web.StreamResponse:
        if request.headers.get("Upgrade", "").lower() == "websocket":
            # Over a WebSocket, Codex sends only new items. This status makes it use HTTP.
            raise Denied(426, "WebSockets are not relayed; use HTTP")
        if endpoints.is_signed(request):
            raise Denied(400, SIGNED)
        kind, api = endpoints.classify(request)
        if not (target.startswith("/") and (url := self._router(target, api, request.headers))):
            raise Denied(404, NO_REGION if api == "bedrock" else "there is no such path")
        if endpoints.is_foreign(request):
            self._views.passed_by(ForeignHistory("it was sent to another API's path"))
        expects = request.headers.get("Expect", "").lower() == "100-continue"
        if expects and (request.content_length or 0) <= receiving.MOST_BYTES and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        with self.metrics.open.track_inprogress():
            way = relay.Relay(request, url, upstream, self._views, self.metrics)
            sender = sender_of(request.headers, caller, self._run, endpoints.model_in(request))
            return await way.run(kind, sender)

    async def _health(self) -> web.Response:
        """Always 200: a replica without its store still serves every request."""
        works = False
        with suppress(TimeoutError):
            works = await asyncio.wait_for(
                asyncio.to_thread(self._context.store_works), HEALTH_SECONDS
            )
        return web.json_response({"status": "ok", "store": "ok" if works else "failing"})

    async def _metrics(self, request: web.BaseRequest, caller: str) -> web.Response:
        text = generate_latest(self.metrics.registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _mcp(self, request: web.BaseRequest, caller: str) -> web.Response:
        if request.method != "POST":
            return web.Response(status=405, headers={"Allow": "POST"})
        try:
            message = msgspec.json.decode(
                bytes(await relay.read(request)), type=mcp_messages.Message
            )
        except ValueError, RecursionError:
            raise Denied(400, "the body must be one JSON-RPC message") from None
        if message.id is None or not message.method:
            return web.Response(status=202)
        status, answer = await asyncio.to_thread(
            mcp_messages.respond, message, self._context, caller, request.headers
        )
        return web.json_response(answer, status=status)
