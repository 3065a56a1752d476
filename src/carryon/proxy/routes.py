"""Where a request goes. The choice is among URLs that were fixed at the start."""

import re
from collections.abc import Mapping
from typing import Protocol

from yarl import URL

from carryon.errors import SettingsError
from carryon.proxy.endpoints import Api

VENDORS: dict[Api, str] = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
}
CHATGPT = "https://chatgpt.com/backend-api/codex"  # serves Codex's subscription logins
_VERSION = re.compile(r"v\d+[a-z]*\d*")


class Router(Protocol):
    def __call__(self, target: str, api: Api, headers: Mapping[str, str]) -> URL | None:
        """The URL for a path and query, if there is one."""


def base_url(text: str, source: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise SettingsError(f"{source} must be an http:// or https:// URL")
    return url


def _under(base: URL, target: str) -> URL:
    path, _, query = target.partition("?")
    return URL.build(
        scheme=base.scheme,
        authority=base.raw_authority,
        path=base.raw_path.rstrip("/") + path,
        query_string="&".join(filter(None, (base.raw_query_string, query))),
        encoded=True,
    )


def _has_version(base: URL, api: Api) -> bool:
    # An OpenAI base URL holds its version anywhere (/v1beta/openai). Anthropic's holds none, so a
    # version in its middle is a gateway's own.
    parts = [part for part in base.parts if part]
    return any(map(_VERSION.fullmatch, parts if api == "openai" else parts[-1:]))


def one_upstream(upstream: str) -> Router:
    """Everything to one server, named with or without its /v1. With none, each API's vendor."""
    given = base_url(upstream, "upstream") if upstream else None

    def route(target: str, api: Api, headers: Mapping[str, str]) -> URL:
        subscribed = api == "openai" and "ChatGPT-Account-ID" in headers
        base = given or URL(CHATGPT if subscribed else VENDORS[api])
        if target.startswith("/v1/") and (_has_version(base, api) or base == URL(CHATGPT)):
            target = target.removeprefix("/v1")
        return _under(base, target)

    return route


class Mounts:
    """One path on the proxy for each base URL that a client would have used."""

    def __init__(self, upstream: str) -> None:
        self.is_fixed = bool(upstream)  # then it replaces the client's own choices
        self._default = one_upstream(upstream)
        self._bases: dict[str, URL] = {}

    def add(self, theirs: str, source: str, version: str = "") -> str:
        """The path that stands in for a base URL. `version` ends the client's default one."""
        if self.is_fixed or not theirs:
            return version
        path = f"/via/{len(self._bases)}"
        self._bases[path] = base_url(theirs, source)
        return path

    def __call__(self, target: str, api: Api, headers: Mapping[str, str]) -> URL | None:
        if not (found := re.fullmatch(r"(/via/\d+)([/?].*)?", target, re.S)):
            return self._default(target, api, headers)
        base = self._bases.get(found[1])
        return base and _under(base, found[2] or "")
