"""Read usage from a response as it is: JSON or an SDK's object, whole or only its usage."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import structs

from carryon.core.usage import Usage, UsageNames
from carryon.wire import anthropic
from carryon.wire.blocks import field
from carryon.wire.table import FORMATS

_PYDANTIC_AI = UsageNames(
    sign="cache_read_tokens",
    prompt=("input_tokens",),
    output="output_tokens",
    cached="cache_read_tokens",
    written="cache_write_tokens",
    reasoning="details.reasoning_tokens",
)
_LANGCHAIN = UsageNames(
    sign="input_token_details",
    prompt=("input_tokens",),
    output="output_tokens",
    cached="input_token_details.cache_read",
    written="input_token_details.cache_creation",
    written_long="input_token_details.ephemeral_1h_input_tokens",
    reasoning="output_token_details.reasoning",
)
_INSPECT = UsageNames(
    sign="input_tokens_cache_read",
    prompt=("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write"),
    output="output_tokens",
    cached="input_tokens_cache_read",
    written="input_tokens_cache_write",
    reasoning="reasoning_tokens",
)
_GOOGLE_SDK = UsageNames(
    sign="prompt_token_count",
    prompt=("prompt_token_count",),
    output="candidates_token_count",
    cached="cached_content_token_count",
    reasoning="thoughts_token_count",
    adds_reasoning=True,
)
_SDKS = (_PYDANTIC_AI, _LANGCHAIN, _INSPECT, _GOOGLE_SDK)
# Gateways add Anthropic's fields to another API's, so Anthropic's come last and only fill gaps.
_SPELLINGS = (*_SDKS, *(format.USAGE for format in FORMATS.values()))
_COUNTS = ("output", "cached", "written", "written_long", "reasoning")
_KEYS = ("usage", "usage_metadata", "usageMetadata")
_WRAPPERS = ("response", "message")  # a stream's event holds the response under one of these


def usage_of(response: Any) -> Usage:
    """What a request measured and its reply took. A count that isn't reported is zero.

    Where the provider ran the model several times, only the first run read just the request, so
    the prompt is that run's. `runs_of` has all that is billed.
    """
    if isinstance(response, Usage):
        return response
    reported = _reported(response)
    whole = _read(reported)
    first = runs_of(reported)[0]
    return structs.replace(first, output=whole.output, reasoning=whole.reasoning)


def runs_of(response: Any) -> list[Usage]:
    """Each run of the model that a response bills: one, but for server tools and compaction."""
    reported = _reported(response)
    runs = field(reported, "iterations")
    if not runs or not isinstance(runs, list | tuple):
        return [_read(reported)]
    return [_read(run) for run in runs]


def _reported(response: Any) -> Any:
    for holder in (response, *(field(response, name) for name in _WRAPPERS)):
        for key in _KEYS:
            if usage := field(holder, key):
                return usage
    return response


def _read(reported: Any) -> Usage:
    counts: dict[str, int] = {}
    for names in _SPELLINGS:
        if names is not anthropic.USAGE and not _has(reported, names.sign):
            continue
        found = {count: _count(reported, getattr(names, count)) for count in _COUNTS}
        found["prompt"] = sum(_count(reported, path) for path in names.prompt)
        found["output"] += found["reasoning"] if names.adds_reasoning else 0
        counts = {count: counts.get(count) or value for count, value in found.items()}
    return Usage(**counts)


def _has(holder: Any, name: str) -> bool:
    return name in holder if isinstance(holder, Mapping) else hasattr(holder, name)


def _count(holder: Any, path: str) -> int:
    value = field(holder, path) or 0
    try:
        return max(msgspec.convert(value, int, strict=False), 0)  # also "12" and 12.0
    except msgspec.ValidationError:
        return 0
