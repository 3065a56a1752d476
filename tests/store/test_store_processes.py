"""Several processes, each with several threads, on one SQLite store."""

import logging
import multiprocessing
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import rules
from scripted import Agent, Habits, bash, filler

from carryon import Context
from carryon.store import database
from carryon.store.store import Store

SPAWN = multiprocessing.get_context("spawn")
PROCESSES, THREADS, STEPS = 3, 3, 12
PATIENCE = 120  # seconds; a loaded machine must not pass for a locked store


class Failing(logging.Handler):
    def emit(self, record):
        raise AssertionError(record.getMessage())


def in_process(work, *arguments):
    database.WAIT = PATIENCE
    logging.getLogger("carryon").addHandler(Failing(logging.WARNING))
    work(*arguments)


def started(work, *arguments):
    process = SPAWN.Process(target=in_process, args=(work, *arguments), daemon=True)
    process.start()
    return process


def exit_codes(processes):
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def converse(context, name, format="chat"):
    agent = Agent(format, context, Habits(thinking=True))
    agent.user(name)
    for step in range(2, STEPS + 1):
        agent.reply("", bash(f"./survey {name}-{step}.", filler(300, step)))
    agent.ask()
    assert agent.checkpoint


def create(stores, together):
    try:
        for store in stores:
            together.wait(PATIENCE)
            assert Store(str(store)).conversations() == []
    except BaseException:
        together.abort()
        raise


def work(store, name, together):
    with Context(budget=2_000, store=store) as context, ThreadPoolExecutor(THREADS) as pool:
        together.wait(PATIENCE)
        names = [f"{name}-{n}" for n in range(THREADS)]
        list(pool.map(converse, [context] * THREADS, names, rules.FORMATS))


def stop_within_a_write(store, writing):
    with Context(budget=2_000, store=store) as context:
        converse(context, "killed")
        with context._store.database.connect(write=True) as connection:
            connection.exec_driver_sql("PRAGMA cache_size=1")  # so that it reaches the disk
            connection.exec_driver_sql("DELETE FROM archive")
            writing.send(True)
            writing.recv()


def assert_whole(store, names):
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    ids = {c.title: c.id for c in Store(str(store)).conversations()}
    assert sorted(ids) == sorted(names)
    with Context(store=store) as context:
        for name, id in ids.items():
            for step in range(2, STEPS + 1):
                assert f"{name}-{step}." in context.recall(step, conversation=id)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "data" / "store.db"


def test_processes_that_create_a_store_at_the_same_moment_all_get_it(tmp_path):
    stores, together = [tmp_path / str(n) / "store.db" for n in range(25)], SPAWN.Barrier(4)
    assert exit_codes([started(create, stores, together) for _ in range(4)]) == [0] * 4


def test_writers_lose_nothing_though_one_is_killed_within_a_write(store):
    ours, theirs = SPAWN.Pipe()
    doomed, together = started(stop_within_a_write, store, theirs), SPAWN.Barrier(PROCESSES + 1)
    theirs.close()
    others = [started(work, store, f"worker{n}", together) for n in range(PROCESSES)]
    try:
        assert ours.recv()
        together.wait(PATIENCE)
    finally:
        doomed.kill()
    assert exit_codes(others) == [0] * PROCESSES
    names = [f"worker{p}-{t}" for p in range(PROCESSES) for t in range(THREADS)]
    assert_whole(store, ["killed", *names])
