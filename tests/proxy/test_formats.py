"""Released stores open whole, on both databases. `tests/stores/make.py` wrote the samples."""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from scripted import lines_with, text_of

from carryon import Context
from carryon.store import database, schema
from carryon.store.projects import Project
from carryon.store.store import Store

SAMPLES = Path(__file__).parents[1] / "stores"
CALL_ID = "toolu_01Ab9xKq27LmZ4"


def sample(format, suffix):
    return gzip.decompress((SAMPLES / f"format-{format}.{suffix}.gz").read_bytes())


def copy_to_postgresql(path, format, url):
    """Make the tables as that format had them, and fill them with the sample's rows."""
    with pytest.MonkeyPatch.context() as patch, closing(sqlite3.connect(path)) as source:
        patch.setattr(database, "FORMAT", format)
        with closing(target := database.Database(url)), target.connect(write=True) as connection:
            tables = sa.MetaData()
            tables.reflect(connection)
            for name, table in tables.tables.items():
                found = source.execute(f"SELECT * FROM {name} ORDER BY rowid")
                columns = [column[0] for column in found.description]
                rows = [dict(zip(columns, row, strict=True)) for row in found]
                for row in rows if name != schema.VERSION_TABLE else ():
                    if isinstance(row.get("id"), int):  # the table's own counter gives it
                        del row["id"]
                    connection.execute(table.insert(), row)


@pytest.fixture(params=["sqlite", "postgresql"])
def opened(request, tmp_path):
    def open_sample(format, change=""):
        (path := tmp_path / "store.db").write_bytes(sample(format, "db"))
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(change)
        if request.param == "sqlite":
            return str(path)
        url = request.getfixturevalue("postgresql").database()
        copy_to_postgresql(path, format, url)
        return url

    return open_sample


@pytest.mark.parametrize("format", ["1", "2"])
def test_a_sample_opens_whole_and_goes_on(format, opened):
    store, saved = opened(format), json.loads(sample(format, "json"))
    with Context(store=store, budget=4_000, versions={"hero.svg": "two"}.get) as context:
        assert context.view(saved["history"]) == saved["view"]
        assert context.recall(2).images[0].data == saved["image"]
        assert "#2" in context.recall("주전자")
        handoff = context.handoff()
        assert "Keep it at 11pt." in handoff and lines_with(handoff, "hero.svg stale", "reads well")
    with closing((kept := Store(store)).database), kept.database.connect() as connection:
        for name, table in schema.metadata.tables.items():
            made = {column["name"] for column in sa.inspect(connection).get_columns(name)}
            assert made - {"search"} == set(table.c.keys())


def test_the_second_format_keeps_projects_and_names(opened):
    store = opened("2")
    with closing((kept := Store(store)).database):
        assert [pin.text for pin in kept.projects.read(Project("", "/"), {}).values()] == [
            "Prices stay in euros."
        ]
    with Context(store=store) as context:
        assert "Use tin." in context.handoff(name="order-17", caller="shop")


def test_a_conversation_of_the_first_format_is_known_by_its_calls(opened):
    call = {"type": "tool_use", "id": CALL_ID, "name": "Bash", "input": {}}
    result = {"type": "tool_result", "tool_use_id": CALL_ID, "content": "[cleared]"}
    step = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    store = opened(
        "1",
        f"UPDATE archive SET messages = CAST('{json.dumps([step, []])}' AS BLOB) "
        "WHERE id = (SELECT max(id) FROM archive)",
    )
    trimmed = [{"role": "user", "content": "Go on."}, *step]
    trimmed += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Thanks."}]
    with Context(store=store) as context:
        assert "Keep it at 11pt." in text_of(context.view(trimmed))


def test_a_damaged_step_does_not_stop_the_migration(opened):
    with Context(
        store=opened("1", "UPDATE archive SET messages = x'ff00' WHERE id = 3")
    ) as context:
        assert "주전자" in context.recall(2)
