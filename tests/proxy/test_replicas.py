"""Several proxies on one PostgreSQL."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import rules
from proxied import Client, recall, running, send
from scripted import Habits, bash, checkpoint_id, filler

from carryon import Context
from carryon.store.forgetting import forget
from carryon.store.store import Store


@pytest.fixture
def replicas(provider, postgresql):
    store = postgresql.database()
    with running(provider.url, store=store) as one, running(provider.url, store=store) as other:
        yield one, other


@pytest.mark.parametrize("format", rules.SOME_FORMATS)
def test_replicas_give_the_same_views(provider, replicas, format):
    client = Client(format, provider, "", Habits(thinking=True, markers=True))
    for order in itertools.islice(itertools.cycle([replicas, replicas[::-1]]), 40):
        client.url = order[0].url
        view = client.ask()
        client.url = order[1].url
        assert client.ask() == view
        client.answer("", bash(f"./survey {len(client.ends)}", filler(250, len(client.ends))))
    assert provider.refusals == []
    assert all(replica.metrics.total("folds") for replica in replicas)
    assert "./survey 1" in recall(replicas[1].url, checkpoint=checkpoint_id(view), step=2)


def test_replicas_that_fold_at_once_agree(provider, replicas):
    client = Client("anthropic", provider, "")
    for _ in range(4):
        client.grow(15)
        request = client.request()
        with ThreadPoolExecutor() as pool:
            answers = [pool.submit(send, r.url, "/v1/messages", request) for r in replicas * 3]
        assert {answer.result().status for answer in answers} == {200}
        assert len({seen.data for seen in provider.seen[-6:]}) == 1
    assert sum(replica.metrics.total("folds") for replica in replicas) == 4


def test_concurrent_streams_are_not_mixed_up(provider, replicas):
    def converse(n):
        client = Client(rules.FORMATS[n % 3], provider, "")
        for step in range(14):
            client.url = replicas[(n + step) % 2].url
            assert client.post(stream=True, user=f"own{n}.").status == 200
            client.answer("", bash(f"./own{n}.{step}", filler(300, step)))

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(converse, range(20)))
    for seen in provider.seen:
        assert set(re.findall(r"own\d+\.", seen.data.decode())) == {seen.request["user"]}
    assert sum(replica.metrics.total("folds") for replica in replicas) >= 20


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_both_databases_search_and_forget_alike(request, provider, kind):
    store = request.getfixturevalue(kind).database() if kind == "postgresql" else ":memory:"
    client = Client("chat", provider, "")
    client.history[-1]["content"] += " \x00 \ud83d"
    found = {
        "src/Kettle_v2.py": "in src/kettle_v2.py, line 3",
        "supplier": '{"output": "end\\nsupplier \\u8336\\u58fa"}',
        "请求超时": "错误: 请求超时了",
        "late.symbol": "word " * 20_000 + "late.symbol \x00",
        "1e5 0x1F": "values 1e5 and 0x1F",
    }
    client.answer("", bash("decoy", "py v2 kettle src symbol late"))
    steps = {query: client.answer("", bash("look", text)) for query, text in found.items()}
    client.grow(150, words=5)
    with Context(store=store) as context:
        id = context.serve(client.request()).conversation
        for query, step in {**steps, "茶壺": steps["supplier"]}.items():
            assert re.findall(r"^#(\d+)", context.recall(query), re.M) == [str(step)]
        assert "No step matches" in context.recall("') | !zebra & \\")
        assert "./survey.sh --part 156" in context.recall(157)
    kept = Store(store)
    forget(kept.database, [id])
    assert (kept.conversations(), kept.branch(id, ""), kept.search(id, "supplier", True)) == (
        [],
        [],
        [],
    )
    kept.database.close()


def test_replicas_share_projects_openings_names_and_edited_histories(
    provider, postgresql, tmp_path
):
    options = {"store": postgresql.database(), "workspace": tmp_path, "personal": True}
    (tmp_path / "hero.png").write_text("dark")
    with running(provider.url, **options) as one, running(provider.url, **options) as other:
        one.context.pin("Prices stay in euros.", project=True)
        one.context.approve("hero.png", "reads well", name="none")
        other.context.pin("Use tin.", name="order-17")
        (tmp_path / "hero.png").write_text("pale")
        named = Client("chat", provider, "", headers={"CarryOn-Conversation": "order-17"})
        plain = Client("anthropic", provider, "", Habits(thinking=True))
        for replica in [one, other] * 3:
            for client in (named, plain):
                client.url = replica.url
                client.reply("", bash("ls", f"hero.png shelf{len(client.ends)}"))
                assert client.text.count("in euros") == 1
                assert ("Use tin." in client.text) == (client is named)
            del named.history[2:-4]
        assert provider.refusals == [] and "CarryOn-Conversation" not in provider.seen[-2].headers
        assert "hero.png stale" in named.text and "hero.png stale" in plain.text
        assert recall(one.url, query="shelf1").count("checkpoint ") == 2
        assert "Done." in other.context.handoff(name="order-17")
