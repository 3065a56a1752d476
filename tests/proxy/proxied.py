"""A proxy on a thread of the test's own process, and a scripted agent that talks to one."""

import asyncio
import gc
import gzip
import json
import sys
import threading
import zlib
from compression import zstd
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

import rules
from paths import GEMINI_STREAM, PATHS
from scripted import Agent

from carryon import Context
from carryon.proxy.access import Access
from carryon.proxy.routes import one_upstream
from carryon.proxy.server import Proxy, bind

PACKERS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


class Running(NamedTuple):
    url: str
    context: Context
    metrics: object


class Answer(NamedTuple):
    status: int
    headers: object
    data: bytes

    @property
    def json(self):
        return json.loads(self.data)


@contextmanager
def running(upstream, tokens=None, shadow=False, as_host="127.0.0.1", **settings):
    """It always listens on loopback; `as_host` is the address that its guards assume."""
    assert urlsplit(upstream).hostname == "127.0.0.1"
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    loop = asyncio.new_event_loop()
    with Context(**{"budget": 4_000, "store": ":memory:"} | settings) as context:
        proxy = Proxy(context, one_upstream(upstream), Access(as_host, tokens or {}), shadow)
        serving = proxy.serving(listener := bind("127.0.0.1", 0))
        loop.run_until_complete(serving.__aenter__())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield Running(f"http://127.0.0.1:{listener.getsockname()[1]}", context, proxy.metrics)
        finally:
            asyncio.run_coroutine_threadsafe(serving.__aexit__(None, None, None), loop).result()
            asyncio.run_coroutine_threadsafe(loop.shutdown_default_executor(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
            sys.setswitchinterval(interval)
            gc.set_threshold(*thresholds)


def connect(url):
    return HTTPConnection(urlsplit(url).netloc, timeout=60)


def send(url, path, body=None, headers=None, method=None):
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    connection = connect(url)
    try:
        method = method or ("GET" if body is None else "POST")
        connection.request(method, urlsplit(url).path + path, data, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
    finally:
        connection.close()


class Client(Agent):
    """Its view is what the provider received."""

    def __init__(self, format, provider, url, habits=None, headers=None):
        super().__init__(format, habits=habits)
        self.provider, self.url, self.headers = provider, url, headers
        self.user("Build the kettle shop.")

    def post(self, path=None, **fields):
        if self.format == "gemini" and fields.pop("stream", False):
            path = GEMINI_STREAM
        self.sent = self.request() | fields
        return send(self.url, path or PATHS[self.format], rules.as_json(self.sent), self.headers)

    def ask(self, **fields):
        answer = self.post(**fields)
        assert answer.status == 200, answer.data
        self.view = self.provider.seen[-1].request
        return self.view

    def grow(self, steps, words=250):
        """Steps that the proxy doesn't see being made."""
        self.ask, self.view = (lambda: None), self.request()
        self.work(steps, words)
        del self.ask


def recall(url, headers=None, **arguments):
    call = {"name": "recall", "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    return send(url, "/mcp", message, headers).json["result"]["content"][0]["text"]
