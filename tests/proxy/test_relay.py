"""What goes upstream, and what comes back."""

import asyncio
import gzip
import json
import threading
from http.client import IncompleteRead

import pytest
import rules
from aiohttp import web
from paths import COUNTS, PATHS
from provider import Provider
from proxied import PACKERS, Client, connect, running, send
from scripted import Habits, bash, checkpoint_in, filler

from carryon.proxy.replies import Reader, Refusal, Usage
from carryon.proxy.routes import one_upstream
from carryon.recall import PLUGIN_MARK

HELLO = b'{ "model":"m",\n "messages":[ {"role":"user","content":"h\\u0065llo"} ], "x":1.50 }'
every_format = pytest.mark.parametrize("format", rules.FORMATS)


def answering(provider, **response):
    async def answer(request):
        return web.Response(**response)

    provider.override = answer


def test_a_request_passes_with_its_own_bytes_and_headers(provider, proxy):
    headers = {"x-api-key": "sk-1", "anthropic-beta": "a,b", "Connection": "X-Hop", "X-Hop": "1"}
    assert send(proxy.url, "/v1/messages?beta=true&a=%2F", HELLO, headers).status == 200
    (seen,) = provider.seen
    assert (seen.target, seen.data) == ("/v1/messages?beta=true&a=%2F", HELLO)
    assert {name.lower() for name in seen.headers} == {
        "host", "content-length", "accept-encoding", "x-api-key", "anthropic-beta",
    }  # fmt: skip
    assert (seen.headers["x-api-key"], f"http://{seen.headers['Host']}") == ("sk-1", provider.url)


@pytest.mark.parametrize(
    "data",
    [
        b"not json",
        b"[1]",
        b"\xff\xfe",
        b'{"messages": 3}',
        b'{"messages": []}',
        b'{"messages": [3, null]}',
        b'{"messages": [{"role": "user", "content": "\xff"}]}',
        pytest.param(b'{"messages": ' + b"[" * 100_000, id="nested"),
        b'{"input": "hello"}',
    ],
)
def test_a_body_that_cannot_be_read_goes_unchanged(provider, proxy, data):
    answering(provider, status=400, body=b"no")
    assert send(proxy.url, "/v1/messages", data)[::2] == (400, b"no")
    assert [seen.data for seen in provider.seen] == [data]


@pytest.mark.parametrize(
    ("format", "path", "fields"),
    [
        ("responses", None, {"previous_response_id": "resp_1"}),
        ("responses", None, {"conversation": {"id": "conv_1"}}),
        ("anthropic", None, {"thread": {"type": "continue"}}),
        ("anthropic", "/v1/messages/batches", {}),
        ("chat", "/v1/threads/t/messages", {}),
    ],
)
def test_held_histories_and_other_paths_pass_through(provider, proxy, format, path, fields):
    client = Client(format, provider, proxy.url)
    client.grow(30)
    client.post(path, **fields)
    assert provider.seen[-1].data == json.dumps(client.sent).encode()


@pytest.mark.parametrize("status", [200, 302, 400, 401, 429, 529])
def test_a_response_comes_back_byte_for_byte(provider, proxy, status):
    data = gzip.compress(b'{"odd":  "spacing"}')
    headers = [("Content-Encoding", "gzip"), ("Retry-After", "7"), ("Location", "/elsewhere")]
    headers += [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    answering(provider, status=status, body=data, headers=headers)
    for _ in range(2):
        answer = send(proxy.url, "/v1/messages", HELLO)
    assert (answer.status, answer.data) == (status, data)
    assert set(headers) <= set(answer.headers.items())
    assert [seen.headers.get("Cookie") for seen in provider.seen] == [None, None]


@every_format
def test_a_stream_comes_back_byte_for_byte(provider, proxy, format):
    client = Client(format, provider, proxy.url)
    client.grow(30)
    assert client.post(stream=True).data == b"".join(provider.seen[-1].chunks)
    assert checkpoint_in(provider.seen[-1].request)


def test_a_server_tools_arguments_come_back_in_the_providers_own_fragments(provider, proxy):
    call = {"type": "server_tool_use", "id": "srv1", "name": "web_search", "input": {}}
    pieces = ("", '{"que', 'ry": "주전자 \\', 'u00e9"}')
    deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    events = [
        {"type": "content_block_start", "index": 0, "content_block": call},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
    ]
    data = "".join(
        f"event: {e['type']}\r\ndata: {json.dumps(e, ensure_ascii=False)}  \r\n\r\n" for e in events
    ).encode()

    async def in_fragments(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for at in range(0, len(data), 5):  # within lines, and within characters
            await response.write(data[at : at + 5])
            await asyncio.sleep(0)
        return response

    provider.override, client = in_fragments, Client("anthropic", provider, proxy.url)
    client.grow(30)
    assert client.post(stream=True).data == data
    assert checkpoint_in(provider.seen[-1].request)


@pytest.mark.parametrize("began", [True, False])
def test_a_stream_is_unbuffered_and_hanging_up_cancels_it(provider, proxy, began):
    reached, cancelled = threading.Event(), threading.Event()

    async def endless(request):
        if began:
            await (response := web.StreamResponse()).prepare(request)
            await response.write(b"data: half an ev")
        reached.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    provider.override, connection = endless, connect(proxy.url)
    connection.request("POST", "/v1/messages", HELLO)
    assert reached.wait(30)
    if began:
        assert connection.getresponse().read1() == b"data: half an ev"
    connection.close()
    assert cancelled.wait(30)


def test_a_stream_that_is_cut_upstream_does_not_look_whole(provider, proxy):
    async def cut(request):
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b"data: 1\n\n")
        request.transport.close()
        return response

    provider.override = cut
    with pytest.raises(IncompleteRead):
        send(proxy.url, "/v1/messages", HELLO)


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_packed_request_is_folded_or_passes_as_it_came(provider, proxy, encoding):
    client, headers = Client("responses", provider, proxy.url), {"Content-Encoding": encoding}
    client.grow(30)
    packed = PACKERS[encoding](json.dumps(client.request()).encode())
    assert send(proxy.url, "/v1/responses", packed, headers).status == 200
    assert checkpoint_in(provider.seen[-1].request)
    answering(provider)
    for data in (PACKERS[encoding](HELLO), packed[:-9], b"not packed"):
        send(proxy.url, "/v1/messages", data, headers)
        assert (provider.seen[-1].data, provider.seen[-1].headers["Content-Encoding"]) == (
            data,
            encoding,
        )


def test_half_an_emoji_does_not_stop_a_fold(provider, proxy):
    client = Client("chat", provider, proxy.url)
    client.grow(30)
    client.reply("", bash("cat note", "cut \ud83d"))
    client.ask()
    assert client.checkpoint
    assert "cut \ud83d" in client.text


@pytest.mark.parametrize("format", COUNTS)
def test_a_token_count_counts_the_view_and_stores_no_fold(provider, proxy, format):
    client = Client(format, provider, proxy.url)
    client.grow(30)
    counted = client.post(COUNTS[format]).json["input_tokens"]
    assert checkpoint_in(provider.seen[-1].request)
    assert proxy.metrics.total("folds") == 0
    client.ask()
    assert provider.seen[-1].bill.prompt == counted
    assert proxy.metrics.total("folds") == 1


@pytest.mark.parametrize("named", [True, False])
@every_format
def test_a_too_long_error_is_retried_after_a_fold(provider, format, named):
    provider.window, provider.names_its_window = 8_000, named
    with running(provider.url, budget=50_000) as proxy:
        Client(format, provider, proxy.url, Habits(thinking=True)).work(45)
    assert 1 == len(provider.refusals) == proxy.metrics.total("retries", reason="too_long")


def test_a_too_long_error_within_a_stream_folds_the_next_request(provider):
    provider.window, provider.fails_within_streams = 8_000, True
    with running(provider.url, budget=50_000) as proxy:
        client = Client("responses", provider, proxy.url)
        client.grow(30)
        assert b"response.failed" in client.post(stream=True).data
        assert len(provider.seen) == 1
        assert b"response.completed" in client.post(stream=True).data


def test_a_signature_error_is_retried_after_a_fold(provider, proxy):
    client = Client("anthropic", provider, proxy.url, Habits(thinking=True))
    client.work(6)
    client.tools.append(client.tool("Late"))
    client.work(2)
    assert client.checkpoint
    assert 1 == len(provider.refusals) == proxy.metrics.total("retries", reason="signature")


@pytest.mark.parametrize(("steps", "attempts"), [(0, 1), (8, 2)])
def test_what_no_fold_can_fit_gets_the_providers_error(provider, proxy, steps, attempts):
    provider.window = 2_000
    client = Client("anthropic", provider, proxy.url)
    client.tools.append(client.tool("Huge", description=filler(3_000)))
    client.grow(steps)
    answer = client.post()
    assert (answer.status, answer.json["error"]["message"]) == (400, provider.refusals[-1])
    assert "the tools" in answer.headers["CarryOn-Note"]
    assert len(provider.seen) == attempts


def test_reported_usage_corrects_the_estimate():
    with Provider(characters_a_token=1.5) as provider, running(provider.url, budget=8_000) as proxy:
        Client("chat", provider, proxy.url).work(30)
    assert max(seen.bill.prompt for seen in provider.seen) < 10_000


def test_the_budget_shrinks_to_a_small_window(provider):
    provider.window = 8_000
    with running(provider.url, budget=50_000, window=8_000) as proxy:
        Client("chat", provider, proxy.url).work(45)
    assert provider.refusals == []


@pytest.mark.parametrize(
    ("format", "path", "fields"),
    [
        ("responses", "/v1/responses/compact", {}),
        ("responses", None, {"context_management": [{"type": "compaction"}]}),
        ("anthropic", None, {"compaction": {"type": "summarize"}}),
    ],
)
def test_a_providers_own_compaction_gets_the_view(provider, proxy, format, path, fields):
    client = Client(format, provider, proxy.url)
    client.grow(30)
    client.post(path, **fields)
    request = provider.seen[-1].request
    rules.check(format, request)
    assert checkpoint_in(request)
    assert fields.items() <= request.items()


def test_compaction_items_stay_in_place(provider, proxy):
    client = Client("responses", provider, proxy.url)
    client.add(item := {"type": "compaction", "encrypted_content": "opaque"})
    client.grow(30)
    client.add(trigger := {"type": "compaction_trigger"})
    view = client.ask()["input"]
    assert client.checkpoint
    assert (view[1], view[-1]) == (item, trigger)


def test_a_fault_in_carryon_fails_no_request_and_is_logged_once(provider, proxy, caplog):
    def broken(request, **_):
        raise RuntimeError(request)

    proxy.context.serve = broken
    assert [send(proxy.url, "/v1/messages", HELLO).status for _ in range(2)] == [200, 200]
    assert [seen.data for seen in provider.seen] == [HELLO, HELLO]
    assert caplog.text.count("RuntimeError in CarryOn") == 1
    assert b"carryon_failures_total 2" in send(proxy.url, "/metrics").data


def test_shadow_measures_and_changes_nothing(provider):
    with running(provider.url, shadow=True) as proxy:
        client = Client("anthropic", provider, proxy.url)
        client.work(30)
    assert provider.seen[-1].data == json.dumps(client.sent).encode()
    total = proxy.metrics.total
    assert total("estimated_tokens", of="view") < total("estimated_tokens", of="full")


def test_a_websocket_is_told_to_use_http(provider, proxy):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    assert send(proxy.url, PATHS["responses"], headers=upgrade).status == 426
    assert provider.seen == []


@pytest.mark.parametrize(
    ("upstream", "api", "target", "expected"),
    [
        ("", "anthropic", "/v1/messages", "https://api.anthropic.com/v1/messages"),
        ("", "openai", "/v1/responses", "https://api.openai.com/v1/responses"),
        ("", "openai", "/responses", "https://api.openai.com/v1/responses"),
        ("http://h.test", "openai", "/v1/responses", "http://h.test/v1/responses"),
        ("http://h.test/v1/", "anthropic", "/v1/messages", "http://h.test/v1/messages"),
        ("http://h.test/v1beta/openai", "openai", "/v1/x", "http://h.test/v1beta/openai/x"),
        ("http://h.test/v1/me/claude", "anthropic", "/v1/x", "http://h.test/v1/me/claude/v1/x"),
        ("http://h.test/a?v=1", "openai", "/x?y=2", "http://h.test/a/x?v=1&y=2"),
        ("http://h.test/v1beta", "google", "/v1beta/models", "http://h.test/v1beta/models"),
        ("http://h.test", "google", "/v1internal:onboard", "http://h.test/v1internal:onboard"),
        ("", "google", "/v1beta/x", "https://generativelanguage.googleapis.com/v1beta/x"),
        ("", "google", "/v1internal:x", "https://cloudcode-pa.googleapis.com/v1internal:x"),
        ("", "bedrock", "/model/m/invoke", "None"),
        ("http://h.test", "openai", "//other.test/x", "http://h.test//other.test/x"),
    ],
)
def test_where_a_path_leads(upstream, api, target, expected):
    assert str(one_upstream(upstream)(target, api, {})) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Prompt is too long: 210000 tokens > 200000 maximum", Refusal(True, 200_000)),
        ("This model's maximum context length is 32,768 tokens.", Refusal(True, 32_768)),
        (
            "input length and `max_tokens` exceed context limit: 9 + 8 > 16000",
            Refusal(True, 16_000),
        ),
        (
            "request (9000 tokens) exceeds the available context size (8192 tokens)",
            Refusal(True, 8_192),
        ),
        ("Input is too long for requested model.", Refusal(True)),
        (
            "The input token count (9) exceeds the maximum number of tokens allowed (1048576).",
            Refusal(True, 1_048_576),
        ),
        (
            "the input token count is 140000 but model only supports up to 131072",
            Refusal(True, 131_072),
        ),
        (
            "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
            Refusal(True, 8_192),
        ),
        ("However, the model's context length is only 4096 tokens", Refusal(True, 4_096)),
        ("max_tokens must be at least 1, got -212.", Refusal(True)),
        (
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            Refusal(True, 8_192),
        ),
        (
            "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).",
            Refusal(True, 8_186),
        ),
        (
            "Your request exceeded model token limit: 262144 (requested: 265424)",
            Refusal(True, 262_144),
        ),
        ("Prompt exceeds max length", Refusal(True)),
        ("prompt token count of 130000 exceeds the limit of 128000", Refusal(True, 128_000)),
        ("max_tokens exceeds the limit of 8192", None),
        ("Invalid `signature` in `thinking` block", Refusal(False)),
        ("temperature must be at most 1", None),
    ],
)
def test_which_errors_a_fold_can_cure(message, expected):
    reader = Reader(400, {"Content-Encoding": "gzip"})
    reader.feed(gzip.compress(json.dumps({"error": {"message": message}}).encode()))
    reader.finish()
    assert reader.refusal == expected


def test_usage_is_read_across_chunks_and_a_reply_cannot_fake_it():
    events = [
        {"message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 90}}},
        {"delta": {"text": '"usage": {"input_tokens": 1}, "error": "prompt is too long"'}},
        {"usage": "odd"},
        {"usage": {"input_tokens": 9_000, "output_tokens": 7}},
    ]
    reader = Reader(200, {"Content-Type": "text/event-stream"})
    for byte in "".join(f"data: {json.dumps(e)}\r\n\r\n" for e in events).encode():
        reader.feed(bytes([byte]))
    assert (reader.usage, reader.refusal) == (Usage(95, 90, 7), None)


def test_an_agent_whose_plugin_folds_is_not_folded_again(provider, proxy):
    client = Client("anthropic", provider, proxy.url)
    client.tools.append(client.tool("recall", description=PLUGIN_MARK))
    client.grow(30)
    assert client.ask() == client.sent
