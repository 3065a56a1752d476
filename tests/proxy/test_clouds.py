"""Google's APIs and Bedrock: where their requests go, and how their agents are pointed."""

import json

import pytest
import streams
from aiohttp.test_utils import make_mocked_request
from launched import flag, leads_to, prepared, put
from paths import framed
from provider import Bill, Reply
from proxied import Client, send
from scripted import checkpoint_in

from carryon.core.usage import Usage
from carryon.proxy import endpoints
from carryon.proxy.replies import Reader
from carryon.proxy.routes import one_upstream

ON_VERTEX = "/v1/projects/p/locations/{}/publishers/anthropic/models/claude-opus-4-6@1:rawPredict"
CALL = "/v1beta/models/gemini-3.5-flash:generateContent"
KEY = {"AWS_BEARER_TOKEN_BEDROCK": "dummy", "AWS_REGION": "eu-west-1"}


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("path", "host", "model"),
    [
        (CALL, "generativelanguage", "gemini-3.5-flash"),
        ("/v1beta/cachedContents", "generativelanguage", ""),
        ("/v1internal:loadCodeAssist", "cloudcode-pa", ""),
        ("/v1beta1/publishers/google/models/g:streamGenerateContent", "aiplatform", "g"),
        (ON_VERTEX.format("us-east5"), "us-east5-aiplatform", "claude-opus-4-6@1"),
        (ON_VERTEX.format("global"), "aiplatform", "claude-opus-4-6@1"),
        (ON_VERTEX.format("eu"), "aiplatform.eu.rep", "claude-opus-4-6@1"),
        (ON_VERTEX.format("other.test%23"), "generativelanguage", "claude-opus-4-6@1"),
        (
            "/model/arn%3Aaws%2Fus.anthropic.claude-v1%3A0/invoke",
            None,
            "arn:aws/us.anthropic.claude-v1:0",
        ),
        ("/model/m/converse", None, "m"),
    ],
)
def test_a_path_names_its_vendors_host_and_its_model(path, host, model):
    request = make_mocked_request("POST", path)
    url = one_upstream("")(path, endpoints.classify(request)[1], {})
    assert (url and url.host, endpoints.model_in(request)) == (
        host and f"{host}.googleapis.com",
        model,
    )


def test_a_logins_wrapped_request_is_folded_and_its_usage_read(provider, proxy):
    client = Client("gemini", provider, proxy.url)
    client.grow(30)
    wrapped = {"model": "scripted", "project": "shop", "request": client.request()}
    assert send(proxy.url, "/v1internal:streamGenerateContent?alt=sse", wrapped).status == 200
    (seen,) = provider.seen
    assert checkpoint_in(seen.request) and json.loads(seen.data).keys() == wrapped.keys()
    assert proxy.metrics.total("reported_tokens", of="prompt") == seen.bill.prompt


def test_gemini_clis_own_questions_get_the_view_and_store_nothing(provider, proxy):
    client = Client("gemini", provider, proxy.url, headers={"User-Agent": "GeminiCLI/0.72.0"})
    client.grow(30)
    assert checkpoint_in(client.ask())
    assert client.ask(generationConfig={"responseJsonSchema": {}}) == client.sent
    assert proxy.metrics.total("folds") == proxy.metrics.total("views") == 0


@pytest.mark.parametrize("path", ["/model/m/converse", "/v1/chat/completions"])
def test_a_history_in_an_unknown_form_passes_and_is_named_once(provider, proxy, path, caplog):
    data = b'{"messages": [{"role": "user", "content": [{"text": "Hi."}]}]}'
    provider.canned = {path: {"answered": True}}
    assert [send(proxy.url, path, data).status for _ in range(2)] == [200, 200]
    assert provider.seen[-1].data == data
    assert caplog.text.count("form that CarryOn doesn't know") == 1


def test_bedrocks_frames_are_read_across_chunks_and_damage_is_ignored():
    _, events = streams.anthropic({"model": "m"}, Reply("All done."), Bill(95, 90, 0), 1)
    reader = Reader(200, {"Content-Type": "application/vnd.amazon.eventstream"})
    for byte in b"".join(map(framed, events)) + bytes(40):
        reader.feed(bytes([byte]))
    reader.finish()
    assert (reader.usage, reader.closing) == (Usage(95, 90, streams.OUTPUT_TOKENS), "All done.")


def test_geminis_stream_may_be_one_list():
    _, events = streams.gemini({}, Reply("All done."), Bill(95, 90, 0), 1)
    reader = Reader(200, {"Content-Type": "application/json"})
    reader.feed(json.dumps(events, indent=2).encode())
    reader.finish()
    assert (reader.usage.prompt, reader.usage.cached, reader.closing) == (95, 90, "All done.")


def test_a_reply_that_ran_out_of_window_counts_as_too_long():
    reader = Reader(200, {"Content-Type": "text/event-stream"})
    reader.feed(streams.encode({"choices": [{"finish_reason": "model_context_window_exceeded"}]}))
    assert reader.refusal.too_long


def test_gemini_keeps_its_way_to_sign_in_and_its_base_url(home):
    put(home / ".gemini/.env", "GEMINI_API_KEY=dummy\nGOOGLE_GEMINI_BASE_URL=http://mine.test")
    launch = prepared("gemini")
    assert leads_to(launch, launch.env["GOOGLE_GEMINI_BASE_URL"], CALL) == f"http://mine.test{CALL}"
    login = leads_to(launch, launch.env["CODE_ASSIST_ENDPOINT"], "/v1internal:x", "google")
    assert login == "https://cloudcode-pa.googleapis.com/v1internal:x"
    assert launch.env["GEMINI_CLI_AUTH_OVERRIDE"] == "gemini-api-key"
    assert "GEMINI_CLI_AUTH_OVERRIDE" in prepared("npx", GEMINI_API_KEY="dummy").env
    put(home / ".gemini/settings.json", '{"security": {"auth": {"selectedType": "vertex-ai"}}}')
    assert "GEMINI_CLI_AUTH_OVERRIDE" not in prepared("gemini").env


def test_gemini_is_left_alone_where_the_proxy_cannot_stand(tmp_path):
    boxed = prepared("gemini", GEMINI_SANDBOX="docker")
    assert "container" in boxed.skips[0] and "GOOGLE_GEMINI_BASE_URL" not in boxed.env
    put(tmp_path / ".env", "GOOGLE_GEMINI_BASE_URL=http://repo.test")
    cloned = prepared("gemini")
    assert "--upstream" in cloned.skips[0] and "GOOGLE_GEMINI_BASE_URL" not in cloned.env


def test_bedrock_is_pointed_only_with_a_key():
    name = "ANTHROPIC_BEDROCK_BASE_URL"
    assert name not in prepared("agent", AWS_REGION="eu-west-1").env
    claude = prepared("claude", CLAUDE_CODE_USE_BEDROCK="1", **KEY)
    assert flag(claude, "--settings")["env"][name] == claude.env[name] and not claude.skips
    for launch in (claude, prepared("agent", **KEY)):
        url = leads_to(launch, launch.env[name], "/model/m/invoke", "bedrock")
        assert url == "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/invoke"


def test_claude_on_vertex_goes_to_the_region_in_its_path():
    launch, path = prepared("claude", CLAUDE_CODE_USE_VERTEX="1"), ON_VERTEX.format("us-east5")
    url = leads_to(
        launch, launch.env["ANTHROPIC_VERTEX_BASE_URL"], path.removeprefix("/v1"), "google"
    )
    assert url == f"https://us-east5-aiplatform.googleapis.com{path}"
