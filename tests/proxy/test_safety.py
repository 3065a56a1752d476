"""Who gets in, and what they can reach."""

import asyncio
import socket
from urllib.parse import urlsplit

import mcp
import pytest
from provider import Provider
from proxied import PACKERS, Client, connect, recall, running, send
from scripted import Call, bash, checkpoint_id, notices_in, picture, write
from servers import Serve

from carryon.errors import SettingsError
from carryon.proxy import receiving
from carryon.proxy.access import Access

TOKENS = {"ann": "ann-" + "a" * 16, "bob": "bob-" + "b" * 16}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1"}, 404),
        ({"Host": "[::1]:1"}, 404),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 404),
        ({"Host": "other.test"}, 403),
        ({"Host": "127.0.0.1.other.test:1"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_foreign_hosts_and_origins_are_refused(provider, proxy, headers, status):
    assert send(proxy.url, "/v1/models", headers=headers).status == status
    assert len(provider.seen) == (status == 404)


@pytest.mark.parametrize(
    ("host", "tokens", "reason"),
    [
        ("0.0.0.0", {}, "needs access tokens"),
        ("", {}, "needs access tokens"),
        ("0.0.0.0", {"ann": ""}, "at least 16"),
        ("127.0.0.1", {"ann": "x" * 16, "bob": "x" * 16}, "same access token"),
    ],
)
def test_unsafe_settings_stop_the_start(host, tokens, reason):
    with pytest.raises(SettingsError, match=reason):
        Access(host, tokens)


def test_a_token_is_needed_and_never_goes_upstream(provider):
    with running(provider.url, TOKENS, as_host="0.0.0.0") as proxy:
        bearer, named = {"Authorization": f"Bearer {TOKENS['ann']}"}, {"Host": "carryon.test"}
        for path in ("/v1/models", "/t/wrong/v1/models", "/t/%ff/mcp", "/metrics", "/mcp"):
            assert send(proxy.url, path).status == 401
        assert send(proxy.url, "/v1/models", headers=bearer).status == 401
        assert send(proxy.url, "/metrics", headers=bearer).status == 200
        assert send(proxy.url, "/health").json == {"status": "ok", "store": "ok"}
        send(proxy.url, f"/t/{TOKENS['ann']}/v1/models", headers=named)
        send(proxy.url, "/v1/models", headers={"CarryOn-Token": TOKENS["bob"]})
    assert [seen.target for seen in provider.seen] == ["/v1/models"] * 2
    assert "CarryOn-Token" not in provider.seen[1].headers


def test_callers_cannot_reach_each_others_folds_or_archive(provider):
    with running(provider.url, TOKENS) as proxy:
        anns, bobs = (f"{proxy.url}/t/{token}" for token in TOKENS.values())
        ann = Client("chat", provider, anns)
        ann.reply("", bash("cat vault", "the code is 7741"))
        ann.work(15)
        id = checkpoint_id(ann.view)
        proxy.context.pin("For Ann alone.", conversation=id, caller="ann")
        bob = ann.fork()
        bob.url = bobs
        assert "For Ann alone." in (ann.ask() and ann.text)
        assert "For Ann alone." not in (bob.ask() and bob.text)
        assert "7741" in recall(anns, checkpoint=id, step=2)
        assert recall(bobs, checkpoint=id, step=2).startswith("Recall failed: there is no conv")


@pytest.mark.parametrize("mode", ["legacy", "auto", "2026-07-28"])
def test_the_official_mcp_client_recalls_text_and_images(provider, proxy, mode):
    client = Client("anthropic", provider, proxy.url)
    client.reply("", Call("Read", {"file_path": "a.png"}, "A kettle.", picture(1)))
    client.work(15)

    async def ask():
        async with mcp.Client(f"{proxy.url}/mcp", mode=mode) as session:
            assert (session.protocol_version == "2026-07-28") == (mode != "legacy")
            (tool,) = (await session.list_tools()).tools
            arguments = {"checkpoint": checkpoint_id(client.view), "step": 2}
            return (await session.call_tool(tool.name, arguments)).content

    text, image = asyncio.run(ask())
    assert ("A kettle." in text.text, image.data) == (True, picture(1))
    assert send(proxy.url, "/mcp", b"[").status == 400
    other = {"id": 1, "method": "tools/call", "params": {"name": "forget"}}
    assert send(proxy.url, "/mcp", other).json["error"]["code"] == -32602


@pytest.mark.parametrize(
    ("method", "version", "headers", "status", "code"),
    [
        ("tools/list", "2099-01-01", {}, 400, -32022),
        ("tools/list", "2026-07-28", {"Mcp-Method": "tools/call"}, 400, -32020),
        ("tools/call", "2026-07-28", {"Mcp-Name": "remember"}, 400, -32020),
        ("tools/list", "2026-07-28", {"MCP-Protocol-Version": "2025-11-25"}, 400, -32020),
        ("initialize", "2026-07-28", {}, 404, -32601),
    ],
)
def test_mcps_errors_are_those_of_its_revision(proxy, method, version, headers, status, code):
    params = {"name": "recall", "_meta": {"io.modelcontextprotocol/protocolVersion": version}}
    headers = {"MCP-Protocol-Version": version, "Mcp-Method": method} | headers
    answer = send(proxy.url, "/mcp", {"id": 1, "method": method, "params": params}, headers)
    assert (answer.status, answer.json["error"]["code"]) == (status, code)


def test_a_request_cannot_choose_the_upstream(provider, proxy):
    with Provider() as other:
        address, connection = urlsplit(other.url).netloc, connect(proxy.url)
        for target in (f"{other.url}/v1/models", f"//{address}/v1/models", f"/@{address}/"):
            connection.request(
                "GET", target, headers={"Host": address, "X-Forwarded-Host": address}
            )
            connection.getresponse().read()
        connection.close()
    assert (len(provider.seen), other.seen) == (3, [])


def test_credentials_reach_neither_the_store_nor_the_log(provider, tmp_path):
    key = "sk-do-not-keep"
    headers = {"Authorization": f"Bearer {key}", "x-api-key": key}
    with Serve(provider.url, tmp_path / "store.db", "--budget", "4000") as serve:
        client = Client("anthropic", provider, serve.url, headers=headers)
        client.work(15)
        client.post(f"/v1/messages?key={key}", mcp_servers=[{"authorization_token": key}])
        address = urlsplit(serve.url)
        with socket.create_connection((address.hostname, address.port)) as raw:
            raw.sendall(f"GET / HTTP/1.1\r\nAuthorization : {key}\r\n\r\n".encode())
            assert b" 400 " in raw.recv(100)
    assert provider.seen[-1].headers["x-api-key"] == key
    assert serve.process.returncode == 0
    assert "Folded" in "".join(serve.log)
    assert key not in "".join(serve.log)
    assert key.encode() not in b"".join(path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("given", [True, False])
def test_files_are_read_only_in_a_given_workspace(provider, tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    with running(provider.url, workspace=tmp_path if given else None) as proxy:
        client = Client("chat", provider, proxy.url)
        client.reply("", lambda: write(tmp_path / "a.txt", "one"))
        client.work(1)
        (tmp_path / "a.txt").write_text("another")
        assert bool(notices_in(client.ask())) == given


def test_a_declared_size_past_the_limit_is_refused_before_the_body(provider, proxy):
    connection = connect(proxy.url)
    connection.request("POST", "/v1/messages", headers={"Content-Length": receiving.MOST_BYTES + 1})
    response = connection.getresponse()
    assert (response.status, provider.seen) == (413, [])
    assert b'"request_too_large"' in response.read()
    assert receiving.MOST_BYTES >= 1_000_000_000
    connection.close()


@pytest.mark.parametrize("encoding", PACKERS)
def test_the_limit_counts_chunks_and_unpacked_bytes(provider, proxy, monkeypatch, encoding):
    monkeypatch.setattr(receiving, "MOST_BYTES", 10_000)
    pack, packed = PACKERS[encoding], {"Content-Encoding": encoding}
    assert send(proxy.url, "/v1/files", iter([b" " * 6_000] * 2)).status == 413
    assert send(proxy.url, "/v1/messages", pack(b" " * 10_001), packed).status == 413
    assert provider.seen == []
    assert send(proxy.url, "/v1/files", pack(b" " * 10_000), packed).status == 404
