"""The official SDKs, through the proxy, against the strict provider."""

from itertools import product

import anthropic
import openai
import pytest
import rules
from google import genai
from google.genai import errors, types
from provider import Provider, Reply
from proxied import running, send
from scripted import MARKER, SCHEMA, checkpoint_in, filler
from servers import free_port

STEPS = 40
OPENING = {"role": "user", "content": "Survey the kettles."}


def survey(format, request):
    return Reply("Looking.", (("survey", {"shelf": 1}),))


def on_vertex(url):
    place = {"region": "us-east5", "project_id": "shop", "access_token": "dummy"}
    return anthropic.AnthropicVertex(base_url=f"{url}/v1", max_retries=0, **place)


def on_bedrock(url, **credentials):
    credentials = credentials or {"api_key": "dummy"}
    return anthropic.AnthropicBedrock(
        base_url=url, aws_region="us-east-1", max_retries=0, **credentials
    )


def with_anthropic(url, stream, client=None):
    client = client or anthropic.Anthropic(base_url=url, api_key="k", max_retries=0)
    history = [OPENING]
    for n in range(STEPS):
        last = rules.blocks(history[-1]["content"])
        marked = {"role": "user", "content": [*last[:-1], last[-1] | {"cache_control": MARKER}]}
        request = {
            "model": "scripted",
            "max_tokens": 2_000,
            "thinking": {"type": "enabled", "budget_tokens": 1_024},
            "tools": [{"name": "survey", "input_schema": SCHEMA}],
            "messages": [*history[:-1], marked],
        }
        if stream:
            with client.messages.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = client.messages.create(**request)
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id}
        history.append({"role": "assistant", "content": reply.content})
        history.append({"role": "user", "content": [result | {"content": filler(400, n)}]})


def with_chat(url, stream):
    client, history = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0), [OPENING]
    for n in range(STEPS):
        request = {"model": "scripted", "messages": history}
        if stream:
            usage = {"include_usage": True}
            with client.chat.completions.stream(**request, stream_options=usage) as events:
                reply = events.get_final_completion().choices[0].message
        else:
            reply = client.chat.completions.create(**request).choices[0].message
        result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": filler(400, n)}
        history += [reply, result]


def with_responses(url, stream):
    client, history = openai.OpenAI(base_url=f"{url}/v1", api_key="k", max_retries=0), [OPENING]
    for n in range(STEPS):
        reply = client.responses.create(model="scripted", input=history, stream=stream)
        output = (list(reply)[-1].response if stream else reply).output
        result = {"type": "function_call_output", "call_id": output[-1].call_id}
        history += [*output, result | {"output": filler(400, n)}]


def with_gemini(url, stream):
    """Its chat keeps each chunk of a reply as a message, and gives results no id."""
    tool = types.Tool(function_declarations=[{"name": "survey", "parameters_json_schema": SCHEMA}])
    config = {"tools": [tool], "thinking_config": {"include_thoughts": True}}
    options = {"base_url": url, "retry_options": {"attempts": 1}}
    with genai.Client(api_key="k", vertexai=False, http_options=options) as client:
        chat, said = client.chats.create(model="scripted", config=config), OPENING["content"]
        for n in range(STEPS):
            list(chat.send_message_stream(said)) if stream else chat.send_message(said)
            result = {"output": filler(400, n)}
            said = types.Part.from_function_response(name="survey", response=result)


RUNS = {
    "anthropic": with_anthropic,
    "chat": with_chat,
    "responses": with_responses,
    "gemini": with_gemini,
    "vertex": lambda url, stream: with_anthropic(url, stream, on_vertex(url)),
    "bedrock": lambda url, stream: with_anthropic(url, stream, on_bedrock(url)),
}


@pytest.mark.parametrize(
    ("format", "stream"),
    [
        *product(rules.SOME_FORMATS, [False, True]),
        ("gemini", True),
        ("vertex", False),
        ("bedrock", True),
    ],
)
def test_a_run_longer_than_the_window_is_never_refused(format, stream):
    with Provider(survey, window=12_000) as provider, running(provider.url) as proxy:
        RUNS[format](proxy.url, stream)
    bills = [seen.bill for seen in provider.seen]
    checkpoints = [checkpoint_in(seen.request) for seen in provider.seen]
    assert provider.refusals == []
    assert len(set(checkpoints) - {""}) == proxy.metrics.total("folds") >= 3
    for at in range(1, STEPS):
        if checkpoints[at] == checkpoints[at - 1]:
            assert bills[at].cached == bills[at - 1].prompt
    assert proxy.metrics.total("reported_tokens", of="prompt") == sum(b.prompt for b in bills)
    assert proxy.metrics.total("reported_tokens", of="cached") == sum(b.cached for b in bills)


def test_the_same_run_is_refused_without_the_proxy():
    with Provider(survey, window=12_000) as provider:
        with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
            with_anthropic(provider.url, stream=False)
        with pytest.raises(openai.BadRequestError, match="maximum context length"):
            with_chat(provider.url, stream=False)


def test_an_unreachable_upstream_is_an_error_that_each_sdk_reads():
    with running(f"http://127.0.0.1:{free_port()}/v1?key=sk-in-the-query") as proxy:
        with pytest.raises(anthropic.InternalServerError) as theirs:
            with_anthropic(proxy.url, stream=True)
        with pytest.raises(openai.InternalServerError) as others:
            with_responses(proxy.url, stream=False)
        with pytest.raises(errors.ServerError, match=r"502 UNAVAILABLE.*didn't answer"):
            with_gemini(proxy.url, stream=False)
        assert b"sk-in" not in send(proxy.url, "/v1/models").data
    assert theirs.value.status_code == others.value.status_code == 502
    assert theirs.value.body["type"] == "error"
    assert theirs.value.body["error"]["type"] == others.value.type == "api_error"
    assert "didn't answer" in others.value.body["message"]


def test_a_request_signed_with_aws_credentials_is_told_to_use_a_key(provider, proxy):
    client = on_bedrock(proxy.url, aws_access_key="dummy", aws_secret_key="dummy")
    with pytest.raises(anthropic.BadRequestError, match=r"SigV4.*AWS_BEARER_TOKEN_BEDROCK"):
        with_anthropic(proxy.url, stream=False, client=client)
    assert provider.seen == []


def test_an_error_in_one_of_bedrocks_frames_folds_the_next_request():
    with Provider(survey, window=6_000) as provider, running(provider.url, budget=50_000) as proxy:
        provider.fails_within_streams = True
        with pytest.raises(anthropic.APIStatusError, match="too long"):
            RUNS["bedrock"](proxy.url, stream=True)
        refused = provider.seen[-1]
        assert send(proxy.url, refused.target, refused.data).status == 200
    assert checkpoint_in(provider.seen[-1].request) and len(provider.refusals) == 1
