"""One request's way upstream, and its response's way back."""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial

import aiohttp
from aiohttp import web
from yarl import URL

from carryon.core.identity import Sender
from carryon.proxy import briefs, endpoints, receiving
from carryon.proxy.endpoints import Kind
from carryon.proxy.metrics import Metrics
from carryon.proxy.receiving import Body, Unpacking
from carryon.proxy.replies import Reader
from carryon.proxy.upstream import Upstream, end_to_end
from carryon.proxy.views import Call, Views
from carryon.wire import refusals

NOTE = "CarryOn-Note"
PACKED_BATCH = 2**22  # bytes that are handed to a thread at a time

log = logging.getLogger("carryon")


async def read(request: web.BaseRequest) -> Body:
    receiving.check_size(request.content_length or 0)
    body = Body()
    async for chunk in request.content.iter_any():
        body.add(chunk)
    return body


async def _read_packed(request: web.BaseRequest, encoding: str) -> Unpacking:
    receiving.check_size(request.content_length or 0)
    unpacking, batch, size = Unpacking(encoding), [], 0
    async for chunk in request.content.iter_any():
        batch.append(chunk)
        size += len(chunk)
        if size >= PACKED_BATCH:
            await asyncio.to_thread(unpacking.add, batch)
            batch, size = [], 0
    await asyncio.to_thread(unpacking.add, batch)
    return unpacking


def _same_as(reply: aiohttp.ClientResponse) -> web.StreamResponse:
    return web.StreamResponse(
        status=reply.status, reason=reply.reason, headers=end_to_end(reply.headers)
    )


class Relay:
    """Make one for each request."""

    def __init__(
        self, request: web.BaseRequest, url: URL, upstream: Upstream, views: Views, metrics: Metrics
    ) -> None:
        self._request, self._url = request, url
        self._upstream, self._views, self._metrics = upstream, views, metrics
        self._kind = Kind.OTHER
        # What the client sent. It is put together only if it goes upstream.
        self._original: Sequence[bytes | Body] = ()
        self._is_unpacked = False  # it was too large to be kept as it was packed

    async def _receive(self) -> Body | None:
        """None if the body is packed in a way that can't be read."""
        encoding = self._request.headers.get("Content-Encoding", "").lower()
        if encoding in ("", "identity"):
            body = await read(self._request)
            self._original = [body]
            return body
        unpacking = await _read_packed(self._request, encoding)
        unpacked = unpacking.finish()
        self._is_unpacked = bool(unpacked and not unpacking.packed)
        self._original = [unpacked] if unpacked and self._is_unpacked else unpacking.packed
        return unpacked

    async def run(self, kind: Kind, sender: Sender) -> web.StreamResponse:
        self._kind, data = kind, await self._receive()
        try:
            if data and kind is Kind.CALL and (call := await self._views.call(data, sender)):
                return await self._call(call)
            is_previewed = data and endpoints.is_previewed(kind, data.text)
            view = await self._views.preview(data, sender) if data and is_previewed else None
            async with await self._send(view) as reply:
                return await self._stream(reply)
        except (aiohttp.ClientError, TimeoutError) as error:
            self._metrics.unreachable.inc()
            # The error's own text may quote the URL's query, where some gateways take their key.
            cause = getattr(error, "strerror", None) or type(error).__name__
            status = 504 if isinstance(error, TimeoutError) else 502
            reason = f"the upstream {self._url.origin()} didn't answer ({cause})"
            return endpoints.error(self._request, status, reason)

    async def _send(self, view: bytes | None, is_brief: bool = False) -> aiohttp.ClientResponse:
        headers = end_to_end(self._request.headers)
        for name in briefs.OF_ONE_CALL if is_brief else ():
            headers.popall(name, None)
        if view is not None or self._is_unpacked:
            headers.popall("Content-Encoding", None)
        if self._kind is Kind.CALL and (offered := headers.get("Accept-Encoding")):
            # Usage and errors must come in an encoding that can be read here too.
            known = [
                item.strip()
                for item in offered.split(",")
                if item.partition(";")[0].strip() in receiving.DECOMPRESSORS
            ]
            headers["Accept-Encoding"] = ", ".join(known) or "identity"
        data = b"".join(map(bytes, self._original)) if view is None else view
        reply = await self._upstream.send(self._request.method, self._url, headers, data)
        kind = "brief" if is_brief else self._kind.name.lower()
        self._metrics.responses.labels(kind, reply.status).inc()
        return reply

    async def _call(self, call: Call, may_retry: bool = True) -> web.StreamResponse:
        async with await self._send(call.data) as reply:
            if reply.status not in refusals.STATUSES:
                return await self._stream(reply, call if reply.ok else None)
            data = await reply.read()
        reader = Reader(reply.status, reply.headers)
        reader.feed(data)
        reader.finish()
        refusal, headers = reader.refusal, end_to_end(reply.headers)
        if refusal and may_retry and (again := await self._views.retry(call, refusal)):
            self._metrics.retries.labels("too_long" if refusal.too_long else "signature").inc()
            return await self._call(again, may_retry=False)
        if refusal and refusal.too_long:
            headers[NOTE] = note = (
                f"The provider refused a request of about {call.served.view_tokens:,} tokens as too "
                "long. No fold removes the system prompt, the tools or the opening messages."
            )
            log.warning(note)
            if not may_retry:
                await self._views.fold_next(call, refusal)
        return web.Response(status=reply.status, reason=reply.reason, headers=headers, body=data)

    async def _stream(
        self, reply: aiohttp.ClientResponse, call: Call | None = None
    ) -> web.StreamResponse:
        response, reader = _same_as(reply), Reader(reply.status, reply.headers)
        question = await self._views.question(call) if call and call.served.wants_brief else None
        try:
            await response.prepare(self._request)
            async for chunk in reply.content.iter_any():
                if call:
                    await self._look(call, reader, chunk, is_last=reply.content.at_eof())
                await response.write(chunk)
            if call:
                await self._look(call, reader, b"", is_last=True)
        except aiohttp.ClientError, ConnectionError, TimeoutError:
            # One side hung up. A clean end would pass a cut response off as a whole one.
            if transport := self._request.transport:
                transport.close()
        finally:
            if call:
                self._views.answered(call, reader.usage, reader.closing)
            if call and question:  # only now is the view surely in the provider's cache
                self._views.ask(call, partial(self._send, question, is_brief=True))
        return response

    async def _look(self, call: Call, reader: Reader, chunk: bytes, is_last: bool) -> None:
        """Before the chunk goes on, since the client may answer an error at once."""
        reader.feed(chunk)
        if is_last:
            reader.finish()
        if refusal := reader.refusal:
            reader.refusal = None
            await self._views.fold_next(call, refusal)
