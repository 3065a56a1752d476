"""A strict mock provider for every format, on a loopback port.

It refuses what `rules` refuses and what is past its window, signs thinking with everything before
it, and bills with a prompt cache. What the model says comes from `script(format, request)`.
"""

import asyncio
import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import rules
import streams
from aiohttp import web
from multidict import CIMultiDict
from paths import check_fields, framed, route_of

LOOK_BACK = 20  # messages before a breakpoint that the cache is searched in


class Reply(NamedTuple):
    text: str = ""
    calls: tuple = ()  # each a tool's name, and its arguments or its free text


class Bill(NamedTuple):
    prompt: int
    cached: int
    written: int

    @property
    def cost(self):
        return self.prompt - 0.9 * self.cached + 0.25 * self.written


@dataclass
class Seen:
    method: str
    target: str
    headers: CIMultiDict
    data: bytes
    refused: str = ""
    bill: Bill | None = None
    chunks: list[bytes] = field(default_factory=list)

    @property
    def request(self):
        """Without the wrapper that some of Google's paths take."""
        body = json.loads(self.data)
        return body.get("request") or body.get("generateContentRequest") or body


def _as_the_model_sees_it(request):
    """Without Codex's own ids for items, and Claude Code's billing line, which keeps changing."""
    for item in request.get("input", ()):
        if isinstance(item, dict) and "-" in (item.get("id") or ""):
            del item["id"]
    if not isinstance(request.get("system"), list):
        return request
    # It also sends settings as system messages with no content.
    request["messages"] = [m for m in request["messages"] if m["content"] or m["role"] != "system"]
    kept = [b for b in request["system"] if not b["text"].startswith("x-anthropic-billing-header")]
    return request | {"system": kept}


class Provider:
    def __init__(self, script=None, window=1_000_000, characters_a_token=4.0, keep=True):
        self.script = script or (lambda format, request: Reply("Done."))
        self.window, self.characters_a_token = window, characters_a_token
        self.fails_within_streams = False  # as OpenAI may, after a 200
        self.names_its_window = True
        self.override: Callable | None = (
            None  # a handler to answer with instead, unless it gives None
        )
        self.canned: dict[str, dict] = {}  # answers that are no model's, by how their path ends
        self.seen: list[Seen] = []
        self.refusals: list[str] = []
        self._keep = keep
        self._cache: set[str] = set()
        self._ids = itertools.count(1)

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**29)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, auto_decompress=False, shutdown_timeout=0.1
        )
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(
            web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        )
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _sizes(self, request):
        """The tokens up to the end of each message."""
        fixed = [request.get(name) for name in ("system", "instructions", "tools")]
        fixed += [request["systemInstruction"]] if "systemInstruction" in request else []
        parts = [len(json.dumps(rules.respelled(p))) for p in (fixed, *rules.messages_of(request))]
        return [int(size / self.characters_a_token) for size in itertools.accumulate(parts)][1:]

    def _bill(self, format, request, sizes):
        prefixes = list(rules._signatures(request))[1:]
        ends = readable = range(len(sizes))
        if format == "anthropic":
            messages = request["messages"]
            ends = [at for at in ends if '"cache_control"' in json.dumps(messages[at])]
            ends += [len(sizes) - 1] * ("cache_control" in request)
            readable = [at for end in ends for at in range(max(end - LOOK_BACK, 0), end + 1)]
        cached = max((sizes[at] for at in readable if prefixes[at] in self._cache), default=0)
        cached = max(cached, self._cached_blocks(request, readable))
        self._cache.update(prefixes[at] for at in ends)
        written = sizes[max(ends)] - cached if ends and format == "anthropic" else 0
        return Bill(sizes[-1], cached, written)

    def _cached_blocks(self, request, readable):
        """A cache goes by blocks, so a turn still counts when one more has been added to its end."""
        messages = rules.messages_of(request)
        at = max((n for n, m in enumerate(messages) if m.get("role") == "user"), default=-1)
        key = "parts" if "parts" in messages[at] else "content"
        if at not in readable or not isinstance(messages[at].get(key), list):
            return 0
        shorter = [*messages[:at], messages[at] | {key: messages[at][key][:-1]}]
        before = request | {rules.key_of(request): shorter}
        is_cached = list(rules._signatures(before))[-1] in self._cache
        return self._sizes(before)[-1] if is_cached else 0

    def _too_long(self, format, size):
        if format == "anthropic":
            return (
                "prompt is too long"
                + f": {size} tokens > {self.window} maximum" * self.names_its_window
            )
        if format == "gemini":
            named = f" ({self.window})" * self.names_its_window
            return f"The input token count exceeds the maximum number of tokens allowed{named}."
        if format == "chat" and self.names_its_window:
            return f"This model's maximum context length is {self.window} tokens."
        return "Your input exceeds the context window of this model."

    def _refuse(self, seen, route, reason, code=None):
        seen.refused = reason
        self.refusals.append(reason)
        error = {"type": "invalid_request_error", "message": reason}
        bodies = {
            "anthropic": {"type": "error", "error": error},
            "gemini": {"error": {"code": 400, "message": reason, "status": "INVALID_ARGUMENT"}},
        }
        body = bodies.get(route.format) or {"error": error | {"param": None, "code": code}}
        return web.json_response(
            {"message": reason} if route.cloud == "bedrock" else body, status=400
        )

    async def _handle(self, http):
        seen = Seen(http.method, http.raw_path, CIMultiDict(http.headers), await http.read())
        if self._keep:
            self.seen.append(seen)
        if self.override and (answer := await self.override(http)) is not None:
            return answer
        if canned := next((v for end, v in self.canned.items() if http.path.endswith(end)), None):
            return web.json_response(canned)
        route = route_of(http.path)
        if not route or http.method != "POST":
            return web.json_response({"error": {"message": "no such path"}}, status=404)
        format, request = route.format, _as_the_model_sees_it(seen.request)
        try:
            check_fields(route, json.loads(seen.data))
            rules.check(format, request)
        except rules.Refused as refused:
            return self._refuse(seen, route, str(refused))
        sizes = self._sizes(request)
        if route.counts:
            counted = {"object": "response.input_tokens", "input_tokens": sizes[-1]}
            return web.json_response(counted | {"totalTokens": sizes[-1]})
        is_stream = route.streams or request.get("stream")
        if sizes[-1] > self.window:
            reason = self._too_long(format, sizes[-1])
            refusal = self._refuse(seen, route, reason, "context_length_exceeded")
            if self.fails_within_streams and is_stream:
                return await self._stream(http, seen, route, streams.failure(format, reason))
            return refusal
        seen.bill = self._bill(format, request, sizes)
        reply = self.script(format, request)
        named = {"model": "scripted"} | request
        whole, events = streams.FORMATS[format](named, reply, seen.bill, next(self._ids))
        if route.cloud == "login":
            whole, *events = ({"response": each, "traceId": "t"} for each in (whole, *events))
        if is_stream:
            return await self._stream(http, seen, route, events)
        return web.json_response(whole)

    async def _stream(self, http, seen, route, events):
        kind, encode = "text/event-stream", streams.encode
        if route.cloud == "bedrock":
            kind, encode = "application/vnd.amazon.eventstream", framed
        response = web.StreamResponse(headers={"Content-Type": kind})
        await response.prepare(http)
        for chunk in map(encode, events):
            seen.chunks.append(chunk)
            await response.write(chunk)
        return response
