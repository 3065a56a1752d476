"""Usage is read alike from every API and SDK."""

import pytest
from anthropic.types import Usage as AnthropicUsage
from openai.types import CompletionUsage
from pydantic_ai.usage import RequestUsage

from carryon.core.usage import Usage
from carryon.wire import runs_of, usage_of

ANTHROPIC = {
    "input_tokens": 10,
    "cache_read_input_tokens": 70,
    "cache_creation_input_tokens": 20,
    "output_tokens": 5,
}
DETAILS = {"cached_tokens": 70, "cache_write_tokens": 20}
CHAT = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": DETAILS}
RESPONSES = {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": DETAILS}
LANGCHAIN = {"cache_read": 70, "cache_creation": 20}


@pytest.mark.parametrize(
    "response",
    [
        ANTHROPIC,
        {name: str(count) for name, count in ANTHROPIC.items()},
        {"type": "message_start", "message": {"usage": ANTHROPIC}},
        AnthropicUsage.model_validate(ANTHROPIC),
        {"usage": CompletionUsage.model_validate({**CHAT, "total_tokens": 105})},
        {"type": "response.completed", "response": {"usage": RESPONSES}},
        {**ANTHROPIC, **RESPONSES},
        RequestUsage(
            input_tokens=100, cache_read_tokens=70, cache_write_tokens=20, output_tokens=5
        ),
        {"input_tokens": 100, "output_tokens": 5, "input_token_details": LANGCHAIN},
    ],
)
def test_every_spelling_gives_the_same_usage(response: object) -> None:
    assert usage_of(response) == Usage(prompt=100, cached=70, written=20, output=5)


@pytest.mark.parametrize("response", [None, "text", {}, {"usage": {"input_tokens": -3}}])
def test_what_is_not_reported_is_zero(response: object) -> None:
    assert usage_of(response) == Usage()


def test_the_first_run_measures_the_request_and_every_run_is_billed() -> None:
    long = {"cache_creation": {"ephemeral_1h_input_tokens": 20}}
    runs = [ANTHROPIC | long, {"input_tokens": 400, "output_tokens": 7}]
    response = {"usage": {"input_tokens": 410, "output_tokens": 12, "iterations": runs}}
    assert (usage_of(response).prompt, usage_of(response).output) == (100, 12)
    billed = sum(runs_of(response), Usage(calls=0))
    assert billed == Usage(500, 70, 12, calls=2, written=20, written_long=20)
