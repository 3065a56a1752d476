"""The prompt cache that a request is sent to: how long it lasts, and what a write to it costs."""

import re
from collections.abc import Mapping
from typing import Any

from carryon import models
from carryon.core.messages import Json
from carryon.core.payoff import Cache
from carryon.runtime.session import Session

_DURATION = re.compile(r"(\d{1,4})([mh])")
_SECONDS = {"m": 60, "h": 3_600}


def _asked_life(fields: Mapping[str, Any], mark: Json | None) -> float | None:
    options = (mark, fields.get("cache_control"), fields.get("prompt_cache_options"))
    asked = [each.get("ttl") for each in options if isinstance(each, Mapping)]
    for duration in (*asked, fields.get("prompt_cache_retention")):
        if found := _DURATION.fullmatch(str(duration)):
            return int(found[1]) * _SECONDS[found[2]]
    if any(isinstance(each, Mapping) and each.get("type") == "ephemeral" for each in options):
        return models.FIVE_MINUTES  # Anthropic's own mark, whatever a gateway calls the model
    return None


def terms(model: str, fields: Mapping[str, Any], marks: Mapping[int, Json]) -> Cache:
    """`fields` are the request's, and `marks` its cache breakpoints, by message."""
    known = models.facts(model)
    prices = known if known and known.cached else models.ASSUMED
    asked = _asked_life(fields, marks[max(marks)] if marks else None)
    write = prices.fresh_long if asked and asked >= models.ONE_HOUR else prices.fresh
    return Cache(life=asked or models.cache_life(model), rewrite=write / prices.cached - 1)


def idle(session: Session) -> float:
    """The seconds from the request that got the newest reply to this one."""
    steps = session.steps
    asked = next((at - 1 for at in range(len(steps) - 1, 0, -1) if steps[at].role == "agent"), -1)
    before = session.seen(steps[asked])
    if before is None:
        return 0.0
    return (session.seen(steps[-1]) or session.now()) - before
