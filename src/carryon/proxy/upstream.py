"""Sending a request on, with the client's own headers and nothing added."""

from collections.abc import Mapping
from functools import cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from carryon.proxy import access, senders

CONNECT_SECONDS = 30
_OF_ONE_HOP = {
    "connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection",
    "te", "trailer", "transfer-encoding", "upgrade",
}  # fmt: skip
_OF_THE_PROXY = {
    "host",
    "content-length",
    "expect",
    "origin",
    access.HEADER.lower(),
    senders.NAME.lower(),
}


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    named = {name.strip() for name in headers.get("Connection", "").lower().split(",")}
    dropped = _OF_ONE_HOP | named
    return CIMultiDict(item for item in headers.items() if item[0].lower() not in dropped)


@cache
def _http_proxy(scheme: str, host: str) -> str | None:
    # aiohttp's `trust_env` would also add credentials from ~/.netrc to other people's requests.
    if access.is_loopback(host) or proxy_bypass(host):
        return None
    proxy = getproxies().get(scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


class Upstream:
    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            # A model may think for as long as the client cares to wait.
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),  # one caller's cookies are not another's
            auto_decompress=False,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            max_line_size=2**16,
            max_field_size=2**16,
        )

    async def send(
        self, method: str, url: URL, headers: CIMultiDict[str], data: bytes
    ) -> aiohttp.ClientResponse:
        return await self._session.request(
            method,
            url.with_user(None) if url.user and "Authorization" in headers else url,
            headers=[item for item in headers.items() if item[0].lower() not in _OF_THE_PROXY],
            data=aiohttp.BytesPayload(data) if data else None,
            allow_redirects=False,
            proxy=_http_proxy(url.scheme, url.host or ""),
        )

    async def close(self) -> None:
        await self._session.close()
