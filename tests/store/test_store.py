"""The store: privacy, failure and recovery, forgetting, and retention."""

import sqlite3
import stat
import sys
import threading
import time
from contextlib import closing, contextmanager

import pytest
import rules
from scripted import Agent, Call, Habits, bash, checkpoint_id, fold, picture, say, start, text_of

from carryon import Context
from carryon.errors import ConversationError, StoreError
from carryon.store.database import Database
from carryon.store.forgetting import forget
from carryon.store.store import Store

each_format = pytest.mark.parametrize("format", rules.SOME_FORMATS)
THINKING = Habits(thinking=True)
DAY = 86_400


@pytest.fixture
def store(tmp_path):
    return tmp_path / "data" / "store.db"


@contextmanager
def outage():
    def connect(*_, **__):
        raise StoreError("the store failed: disk I/O error")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "connect", connect)
        yield


def execute(store, statement):
    with closing(sqlite3.connect(store)) as connection, connection:
        connection.execute(statement)


@pytest.mark.skipif(sys.platform != "linux", reason="checks XDG folders and POSIX modes")
def test_the_default_store_is_in_the_data_folder_and_private(home):
    agent = Agent("chat", Context())
    agent.user("Build the kettle shop.")
    agent.work(2)
    folder = home / "data" / "carryon"
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


@each_format
@pytest.mark.parametrize("before", [0, 3, 20])
def test_an_outage_is_logged_once_and_its_steps_are_archived_later(format, before, store, caplog):
    agent = start(format, THINKING, store=store)
    agent.work(before)
    with outage():
        step = agent.reply("", bash("./weigh", "weight-4417"))
        agent.work(1)
        agent.context.pin("Use tin.")
        fold(agent)
        agent.work(2)
    assert len(caplog.records) == 1
    view = agent.ask()
    agent.context = Context(budget=4_000, store=store)
    assert agent.ask() == view and "Use tin." in agent.text
    assert "weight-4417" in agent.context.recall(step)


@each_format
@pytest.mark.parametrize("folded", [False, True])
@pytest.mark.parametrize("served", [False, True])
def test_a_restart_during_an_outage_gives_valid_views_and_pins_return(
    format, folded, served, store
):
    agent = start(format, THINKING, store=store, budget=8_000)
    agent.context.pin("Use tin.")
    agent.work(30 if folded else 8)
    if served:
        agent.ask(fold=folded)
    agent.context = Context(budget=8_000, store=store)
    with outage():
        agent.work(4)
    agent.work(3)
    assert "Use tin." in agent.text
    view = agent.ask()
    agent.context = Context(budget=8_000, store=store)
    assert agent.ask() == view


def test_a_folder_that_cannot_be_made_is_an_outage_that_can_end(store):
    store.parent.write_text("in the way")
    agent = start("chat", store=store)
    fold(agent)
    store.parent.unlink()
    agent.ask()
    assert "survey.sh" in Context(store=store).recall(2)


def test_a_pin_that_no_view_would_commit_fails_loudly(store):
    agent = start("chat", store=store)
    fold(agent)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StoreError, match="full"):
        patch.setattr(Store, "commit", lambda *_: (_ for _ in ()).throw(StoreError("disk full")))
        Context(store=store).pin("Use tin.", conversation=checkpoint_id(agent.view))


def used(store):
    with Context(store=store) as context:
        context.view([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hi."}])
    return store


def of_format(format):
    return lambda store: execute(used(store), f"UPDATE carryon_format SET version_num = '{format}'")


def cut_at(end):
    return lambda store: store.write_bytes(used(store).read_bytes()[:end])


UNUSABLE = {
    "garbage": (lambda store: store.write_bytes(b"garbage!" * 1_024), "not a database"),
    "one byte": (lambda store: store.write_bytes(b"\n"), "not a database"),
    "without its last page": (cut_at(-4_096), "malformed"),
    "cut within its last page": (cut_at(-100), "cut short"),
    "foreign": (lambda store: execute(store, "CREATE TABLE recipes (name)"), "another program"),
    "foreign views": (lambda store: execute(store, "CREATE VIEW v AS SELECT 1"), "another program"),
    "newer": (of_format(99), "Upgrade CarryOn"),
    "no known format": (of_format(0), "has format 0"),
}


@pytest.mark.parametrize(("make", "reason"), UNUSABLE.values(), ids=UNUSABLE)
def test_a_store_that_cannot_be_used_is_left_unchanged(make, reason, store, caplog):
    store.parent.mkdir()
    make(store)
    before = store.read_bytes()
    agent = start("anthropic", THINKING, store=store)
    fold(agent)
    with pytest.raises(StoreError, match=reason):
        agent.context.recall(2)
    agent.context.close()
    assert len(caplog.records) == 1 and reason in caplog.text
    assert list(store.parent.iterdir()) == [store] and store.read_bytes() == before


@pytest.mark.parametrize("column", ["entries SET body", "archive SET messages"])
@pytest.mark.parametrize("junk", ["x'ff00'", "x'7b7d'"])
def test_a_damaged_row_stops_no_view(column, junk, store, caplog):
    agent = start("anthropic", THINKING, store=store)
    fold(agent)
    agent.work(2)
    id = checkpoint_id(agent.view)
    execute(store, f"UPDATE {column} = {junk}")
    agent.context = Context(budget=4_000, store=store)
    agent.work(3)
    assert len(caplog.records) == column.startswith("entries")
    answer = agent.context.answer_recall({"checkpoint": id, "step": 2})
    assert ("damaged" in answer) == column.startswith("archive")
    assert not agent.context.store_works()


def test_a_checkpoint_says_that_steps_are_kept_only_while_they_are(store):
    agent = start("chat", store=store, recall="look_back")
    assert "look_back" in fold(agent)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Store, "commit", lambda *_: (_ for _ in ()).throw(StoreError("disk full")))
        assert "look_back" not in fold(agent) and not agent.context.store_works()
    assert "look_back" in fold(agent) and agent.context.store_works()


def test_forget_leaves_a_secret_in_none_of_the_stores_files(store):
    secret, image = "zqxjhunter2secret", picture("secret")
    kept = start("chat", store=store)
    fold(kept)
    agent = Agent("anthropic", kept.context)
    agent.user(f"My key is {secret}.")
    agent.reply("", bash(f"login {secret}", secret), Call("screenshot", {}, "Taken.", image=image))
    agent.context.pin(f"Never print {secret}.", conversation=agent.history)
    branch = agent.fork()
    say(branch, "Again?", secret)
    fold(branch)
    fold(agent)

    def stored():
        return b"".join(file.read_bytes() for file in store.parent.iterdir())

    assert secret.encode() in stored() and image[:40].encode() in stored()
    other = Store(str(store))
    forget(other.database, [c.id for c in other.conversations() if secret in c.title])
    assert secret[4:].encode() not in stored() and image[:40].encode() not in stored()
    assert "survey.sh" in kept.context.recall("survey.sh", conversation=checkpoint_id(kept.view))
    with pytest.raises(ConversationError, match="no conversation"):
        kept.context.recall(2, conversation=checkpoint_id(agent.view))


@each_format
def test_a_forgotten_conversation_that_goes_on_gets_valid_views(format, store):
    agent = start(format, THINKING, store=store, budget=8_000)
    agent.context.pin("Use tin.")
    agent.work(8)
    other = Store(str(store))
    forget(other.database, [c.id for c in other.conversations()])
    agent.work(3)
    assert "Use tin." not in agent.text and "survey.sh" in agent.context.recall(2)


@pytest.mark.parametrize(("retention", "days", "left"), [(None, 999, 2), (7, 6, 2), (7, 8, 1)])
def test_retention_deletes_only_what_has_been_idle_that_long(retention, days, left, store):
    start("chat", store=store).work(2)
    execute(store, f"UPDATE conversations SET updated = {time.time() - days * DAY}")
    (agent := start("chat", store=store, retention=retention)).work(2)
    agent.context.close()
    assert len(Store(str(store)).conversations()) == left


def test_views_are_served_and_stored_in_the_middle_of_a_deletion(store, monkeypatch):
    (old := start("chat", store=store)).work(30, words=5)
    execute(store, "UPDATE conversations SET updated = 0")
    paused, may_go_on, rows = threading.Event(), threading.Event(), []

    def give_way(_):
        with closing(sqlite3.connect(store)) as connection:
            rows.append(connection.execute("SELECT count(*) FROM archive").fetchone()[0])
        if len(rows) == 2:
            paused.set()
            may_go_on.wait(60)

    monkeypatch.setattr("carryon.store.forgetting._Pacer.give_way", give_way)
    agent = start("chat", store=store, retention=1)
    agent.ask()
    assert paused.wait(60) and 0 < rows[1] < rows[0]
    agent.work(3)
    old.work(1)  # its client goes on, so it is archived again
    may_go_on.set()
    agent.context.close()
    for each in (agent, old):
        assert "survey.sh" in Context(store=store).recall(2, conversation=each.history)


def test_a_deletion_ends_and_leaves_no_trace_while_others_keep_writing(store, monkeypatch):
    start("chat", store=store, request="zqxjhunter2secret").work(5)
    other, pauses = Store(str(store)), []
    doomed = [c.id for c in other.conversations()]
    (busy := start("chat", store=store, budget=100_000)).work(40)

    def give_way(_):
        pauses.append(busy.work(1))
        assert len(pauses) < 100

    monkeypatch.setattr("carryon.store.forgetting.INDEX_PAGES", 1)
    monkeypatch.setattr("carryon.store.forgetting._Pacer.give_way", give_way)
    forget(other.database, doomed)
    assert not any(b"hunter2" in file.read_bytes() for file in store.parent.iterdir())


def test_the_next_deletion_finishes_one_that_was_interrupted(store):
    start("chat", store=store, request="zqxjhunter2secret").work(30, words=5)
    other = Store(str(store))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("carryon.store.forgetting._Pacer.give_way", lambda _: 1 / 0)
        forget(other.database, [c.id for c in other.conversations()])
    forget(other.database, [])
    assert not any(b"hunter2" in file.read_bytes() for file in store.parent.iterdir())


def test_a_conversation_dropped_from_memory_goes_on_as_before(store, monkeypatch):
    monkeypatch.setattr("carryon.runtime.sessions.MOST_BYTES", 1)
    first = start("anthropic", THINKING, store=store)
    second = first.fork()
    for _ in range(15):
        first.work(1)
        second.work(1)
    assert first.checkpoint and second.checkpoint


def test_an_outage_drops_no_conversation_that_only_memory_has(store, monkeypatch):
    monkeypatch.setattr("carryon.runtime.sessions.MOST_BYTES", 250_000)
    first = start("chat", store=store)
    others = [first.fork() for _ in range(3)]
    for agent in others:
        agent.work(2)
    with outage():
        first.work(2)
        first.context.pin("Use tin.", conversation=first.history)
    for agent in others:
        agent.work(1)
    assert "Use tin." in text_of(first.ask())
