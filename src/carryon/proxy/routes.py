"""Where a request goes: to a URL that was fixed at the start, or to one of its vendor's hosts."""

import re
from collections.abc import Mapping
from typing import Protocol

from yarl import URL

from carryon.errors import SettingsError
from carryon.proxy.endpoints import Api

VENDORS: dict[Api, str] = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com/v1",
    "google": "https://generativelanguage.googleapis.com",
}
CHATGPT = "https://chatgpt.com/backend-api/codex"  # serves Codex's subscription logins
GOOGLE_LOGIN = "https://cloudcode-pa.googleapis.com"  # serves Gemini CLI's logins
VERTEX = {
    "global": "https://aiplatform.googleapis.com",
    "us": "https://aiplatform.us.rep.googleapis.com",
    "eu": "https://aiplatform.eu.rep.googleapis.com",
}
VERTEX_IN_REGION = "https://{}-aiplatform.googleapis.com"
_VERTEX_PATH = re.compile(r"/\w+/(?:projects/[^/]+/locations/([a-z0-9-]{1,40})/|publishers/)")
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


def _vendor(target: str, api: Api, headers: Mapping[str, str]) -> str | None:
    if api == "openai" and "ChatGPT-Account-ID" in headers:
        return CHATGPT
    if api == "google" and target.startswith("/v1internal"):
        return GOOGLE_LOGIN
    if api == "google" and (vertex := _VERTEX_PATH.match(target)):
        region = vertex[1] or "global"
        return VERTEX.get(region) or VERTEX_IN_REGION.format(region)
    return VENDORS.get(api)


def _without_version(target: str, base: URL, api: Api) -> str:
    """The path without its version, if the base URL has one already."""
    first, _, rest = target.removeprefix("/").partition("/")
    is_repeated = _VERSION.fullmatch(first) and base.path.rstrip("/").endswith(f"/{first}")
    is_replaced = first == "v1" and (_has_version(base, api) or base == URL(CHATGPT))
    return f"/{rest}" if rest and (is_repeated or is_replaced) else target


def one_upstream(upstream: str) -> Router:
    """Everything to one server, named with or without its /v1. With none, each API's vendor."""
    given = base_url(upstream, "upstream") if upstream else None

    def route(target: str, api: Api, headers: Mapping[str, str]) -> URL | None:
        if not (base := given or _vendor(target, api, headers)):
            return None
        return _under(URL(base), _without_version(target, URL(base), api))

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
