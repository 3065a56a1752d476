"""Long runs on a screen: each image is held once, and the limits stand above that."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from proxied import PACKERS, running, send
from scripted import picture

from carryon import Context
from carryon.proxy import body, receiving, relay
from carryon.runtime import sessions
from carryon.wire.history import plain

SHORTEST = receiving.SHORTEST_IMAGE
IMAGE = picture(1, SHORTEST)


def received(data, chunk=5_000):
    arrived = receiving.Body()
    for at in range(0, len(data), chunk):
        arrived.add(data[at : at + chunk])
    return arrived


def run(steps, size=SHORTEST, task="Enter the invoices.", seed=0):
    items = [{"role": "user", "content": task}]
    for number in range(seed, seed + steps):
        id, url = f"call_{number:x}abcdefgh", f"data:image/png;base64,{picture(number, size)}"
        screen = {"type": "computer_screenshot", "image_url": url}
        items += [
            {"type": "computer_call", "call_id": id, "action": {"type": "screenshot"}},
            {"type": "computer_call_output", "call_id": id, "output": screen},
        ]
    return {"model": "gpt-5", "input": items}


STRINGS = st.sampled_from([
    IMAGE, f"data:image/png;base64,{IMAGE}", IMAGE[:SHORTEST], IMAGE[: SHORTEST - 1], f"é{IMAGE}",
    f"{IMAGE}\\", f'"data":"{IMAGE}"', f"{IMAGE}\n", "half \ud83d", "", '"',
    *(f"{IMAGE[:9]}{letter}{IMAGE[9:]}" for letter in "abc"),  # alike wherever they are sampled
])  # fmt: skip
KEYS = st.sampled_from(["data", "url", "text", "system", 'a"data', IMAGE])
VALUES = st.recursive(
    STRINGS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4
)
OBJECTS = st.dictionaries(KEYS, VALUES, max_size=3)


@given(
    OBJECTS,
    st.lists(OBJECTS, min_size=1, max_size=3),
    st.integers(100, 50_000),
    st.sampled_from([None, 1]),
)
def test_lifting_images_changes_neither_bytes_nor_meaning(fields, messages, chunk, indent):
    request = {**fields, "messages": messages}
    data = json.dumps(request, indent=indent).encode()
    arrived = received(data, chunk)
    assert bytes(arrived) == data
    split = body.split(arrived)
    assert list(map(plain, split["messages"])) == messages
    assert json.loads(body.join(split)) == request


@pytest.mark.parametrize("task", ["Enter the invoices.", "Half an emoji: \ud83d"])
def test_an_image_is_one_string_in_every_request_and_a_changed_one_is_noticed(task):
    data = json.dumps(run(2, task=task)).encode()
    first, second = (body.split(received(data, chunk))["input"] for chunk in (700, 90_000))
    assert plain(first[2])["output"]["image_url"] is plain(second[2])["output"]["image_url"]
    start = picture(0, SHORTEST)[:20].encode()
    changed = body.split(received(data.replace(start, start[::-1])))["input"]
    assert first == second
    assert [old == new for old, new in zip(first, changed, strict=True)] == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("encoding", ["identity", *PACKERS])
def test_screenshots_pass_whole_and_do_not_count_as_text(provider, monkeypatch, encoding):
    monkeypatch.setattr(receiving, "MOST_TEXT", 1_000_000)
    pack, headers = PACKERS.get(encoding, bytes), {"Content-Encoding": encoding}
    request = run(60)
    opening = pack(json.dumps({**request, "input": request["input"][:3]}).encode())
    with running(provider.url) as proxy:
        send(proxy.url, "/v1/responses", opening, headers)
        assert provider.seen[-1].data == opening
        answer = send(proxy.url, "/v1/responses", pack(json.dumps(request).encode()), headers)
        assert answer.status == 200, answer.data
        view = provider.seen[-1].request["input"]
        assert view[-1] == request["input"][-1] and len(view) < 10
        assert proxy.context.recall(2).images[0].data == picture(0, SHORTEST)


@pytest.mark.parametrize(("is_proxied", "copies"), [(True, 1), (False, 0)])
def test_each_image_is_held_once_and_a_view_copies_no_old_one(tmp_path, is_proxied, copies):
    request = run(40, 150_000)
    data = json.dumps(request).encode()
    with Context(store=tmp_path / "store.db", budget=4_000) as context:
        context.view(run(4, seed=900))  # it loads what the first fold needs

        def view():
            context.view(body.split(received(data)) if is_proxied else request)

        tracemalloc.start()
        try:
            view()
            tracemalloc.reset_peak()
            view()
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < (copies + 0.25) * len(data)


def test_images_have_their_own_allowance_in_memory(monkeypatch):
    monkeypatch.setattr(sessions, "MOST_BYTES", 500_000)
    monkeypatch.setattr(sessions, "MOST_MEDIA_BYTES", 2_000_000)
    with Context(store=":memory:") as context:
        held = []
        for seed in (0, 10, 20):
            context.view(run(2, 300_000, f"Task {seed}.", seed))
            held.append(len(context._sessions._held()))
    assert held == [1, 2, 2]


SAID = {"role": "user", "content": "a"}


@pytest.mark.parametrize(
    ("messages", "encoding", "reason"),
    [
        ([SAID] * 50_001, "identity", "more than 50,000 messages"),
        ([{**SAID, "content": [0] * 1_000_000}], "identity", "more than 1,000,000 JSON values"),
        ([SAID] * 5_001, "gzip", "more than 5,000 messages, in "),
        ([{**SAID, "content": [0] * 40_000}], "zstd", "more than 40,000 JSON values, in "),
        ([{**SAID, "content": "a" * 2_000_000}], "deflate", "Send it without compression"),
    ],
    ids=["messages", "values", "packed messages", "packed values", "packed bytes"],
)
def test_a_request_past_a_limit_is_told_which(provider, proxy, messages, encoding, reason):
    data = PACKERS.get(encoding, bytes)(json.dumps({"messages": messages}).encode())
    answer = send(proxy.url, "/v1/messages", data, {"Content-Encoding": encoding})
    assert (answer.status, provider.seen) == (413, [])
    assert reason in answer.json["error"]["message"]


def test_commas_in_text_are_not_values(monkeypatch):
    monkeypatch.setattr(body, "MOST_VALUES", 10)
    request = {"messages": [{"role": "user", "content": 'a,"b",\\,' * 50}]}
    assert body.split(received(json.dumps(request).encode()))


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_very_large_packed_body_is_not_kept_as_well(provider, proxy, monkeypatch, encoding):
    monkeypatch.setattr(receiving, "MOST_KEPT_PACKED", 10_000)
    monkeypatch.setattr(relay, "PACKED_BATCH", 1)
    data, headers = json.dumps(run(1, 400_000)).encode(), {"Content-Encoding": encoding}
    packed = PACKERS[encoding](data)
    for broken in (packed[:-9], packed + b"more", data):
        answer = send(proxy.url, "/v1/responses", broken, headers)
        assert (answer.status, provider.seen) == (413, []) and b"can't be unpacked" in answer.data
    send(proxy.url, "/v1/responses", packed, headers)
    assert provider.seen[-1].data == data and "Content-Encoding" not in provider.seen[-1].headers
