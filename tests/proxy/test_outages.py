"""A killed proxy, a full disk, and a database that is locked or lost."""

import asyncio
import math
import resource
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from aiohttp import web
from proxied import Client, recall, running, send
from scripted import Habits, checkpoint_id
from servers import Serve, free_port

from carryon.runtime import traffic
from carryon.store import database
from carryon.store import postgresql as connections

BUDGET = ("--budget", "4000")
# `carryon`, which kills itself just before one statement of its first fold's commit, or after it.
DOOMED = """
import os, signal, sys
import sqlalchemy as sa
from carryon.cli import main
from carryon.store.store import Store

point, commit = sys.argv.pop(1), Store.commit

def die():
    os.kill(os.getpid(), signal.SIGKILL)

def doomed(self, changes, *rest):
    if not changes.entries:
        return commit(self, changes, *rest)
    engine = self.database._engine
    sa.event.listen(engine, "before_cursor_execute", lambda *a: a[2].startswith(point) and die())
    sa.event.listen(engine, "commit", lambda *_: point == "COMMIT" and die())
    commit(self, changes, *rest)
    die() if point == "after" else os._exit(1)

Store.commit = doomed
main()
"""
POINTS = (
    "UPDATE",
    "INSERT INTO steps",
    "INSERT INTO entries",
    "INSERT INTO archive",
    "COMMIT",
    "after",
)


@pytest.fixture
def store(request, tmp_path):
    is_file = request.param == "sqlite"
    return (
        str(tmp_path / "store.db") if is_file else request.getfixturevalue("postgresql").database()
    )


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(database, "WAIT", 1)
    monkeypatch.setattr(connections, "ANSWER_SECONDS", 1)


def thinker(provider, url):
    return Client("anthropic", provider, url, Habits(thinking=True))


def assert_all_is_kept(client, store):
    """A proxy that knows only the store gives the same view, and has every step."""
    view = client.ask()
    with running(client.provider.url, store=store) as fresh:
        client.url = fresh.url
        assert client.ask() == view
        for step in range(2, len(client.ends) + 1):
            assert f"--part {step - 1}" in fresh.context.recall(step)
        assert "--part 1" in recall(fresh.url, checkpoint=checkpoint_id(view), step=2)
    assert client.provider.refusals == []


@pytest.mark.parametrize("point", POINTS)
@pytest.mark.parametrize("store", ["sqlite", "postgresql"], indirect=True)
def test_a_kill_during_a_fold_loses_nothing_committed(provider, store, point):
    with Serve(
        provider.url, store, *BUDGET, command=(sys.executable, "-c", DOOMED, point)
    ) as serve:
        client = thinker(provider, serve.url)
        with pytest.raises(ConnectionError):
            client.work(20)
        assert serve.process.wait() == -9
    with running(provider.url, store=store) as proxy:
        assert f"--part {len(client.ends) - 2}" in proxy.context.recall(len(client.ends) - 1)
        client.url = proxy.url
        client.work(4)
        assert client.checkpoint
        assert proxy.metrics.total("folds") == (point != "after")
        assert_all_is_kept(client, store)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_fails_no_request(provider, tmp_path):
    store = str(tmp_path / "store.db")
    with Serve(provider.url, store, *BUDGET) as serve:
        client, pid = thinker(provider, serve.url), serve.process.pid
        client.work(15)
        before, limits = client.checkpoint, resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))  # every write now fails
        client.work(15)
        assert client.checkpoint != before
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
        assert_all_is_kept(client, store)
    assert "".join(serve.log).count("Going on from memory") == 1


@contextmanager
def locked(store, server):
    if server:
        with server.connect(store) as connection:
            connection.execute("LOCK TABLE conversations")
            yield
    else:
        with closing(sqlite3.connect(store)) as connection:
            connection.execute("BEGIN EXCLUSIVE")
            yield


@contextmanager
def lost(store, server):
    server.crash()
    try:
        yield
    finally:
        server.start()


@contextmanager
def frozen(store, server):
    thaw = server.freeze(store)
    try:
        yield
    finally:
        thaw()


@pytest.mark.parametrize(
    ("store", "outage"),
    [("sqlite", locked), ("postgresql", locked), ("postgresql", lost), ("postgresql", frozen)],
    indirect=["store"],
)
def test_an_outage_fails_no_request(
    request, provider, store, outage, impatient, monkeypatch, caplog
):
    server = request.getfixturevalue("postgresql") if "://" in store else None
    with running(provider.url, store=store) as proxy:
        client = thinker(provider, proxy.url)
        client.work(15)
        before = client.checkpoint
        with outage(store, server):
            client.work(15)
            assert client.checkpoint != before
            health = send(proxy.url, "/health")
            assert health.status == 200
            assert health.json["store"] == "failing" or outage is not lost
        assert "Going on from memory" in caplog.text or outage is frozen  # which reconnects
        monkeypatch.setattr(traffic, "time", SimpleNamespace(monotonic=lambda: math.inf))  # later
        assert_all_is_kept(client, store)


def test_a_replica_that_never_reached_the_store_folds_the_whole_tail(provider, postgresql):
    with running(provider.url, store=postgresql.database()) as proxy:
        client = thinker(provider, proxy.url)
        client.work(15)
    with running(provider.url, store=f"postgresql://carryon@127.0.0.1:{free_port()}/none") as proxy:
        client.url = proxy.url
        client.work(3)
    assert client.checkpoint
    assert provider.refusals == []


def test_a_stop_cuts_off_what_is_still_open_when_the_grace_ends(provider, monkeypatch):
    """Left to itself, aiohttp would wait as long again."""
    timeouts, reached, make = [], threading.Event(), web.ServerRunner

    async def never(_):
        reached.set()
        await asyncio.Event().wait()

    def patient(server, shutdown_timeout):
        timeouts.append(shutdown_timeout)
        return make(server, shutdown_timeout=3_600)

    provider.override = never
    monkeypatch.setattr(web, "ServerRunner", patient)
    with ThreadPoolExecutor() as pool:
        with running(provider.url) as proxy:
            answer = pool.submit(Client("chat", provider, proxy.url).post)
            assert reached.wait(60)
        assert timeouts and isinstance(answer.exception(), ConnectionError)
