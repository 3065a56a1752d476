"""Deleting conversations without holding up the views of others.

One short transaction makes a conversation unreachable. Its archive, which is nearly all of its
bytes, then goes a few rows at a time. If that is interrupted, the next deletion finishes it.
"""

import time
from collections.abc import Sequence

import sqlalchemy as sa

from carryon.core.messages import DIGEST_BYTES
from carryon.errors import StoreError
from carryon.store import schema
from carryon.store.database import Database
from carryon.store.schema import archive, attachments, conversations, forgotten, steps

ROWS = 8  # of the archive, in one transaction
INDEX_PAGES = 64  # rewritten in one transaction
# A waiting process asks for SQLite's lock at growing intervals, so it must find it free for a while.
WORK_SECONDS, REST_SECONDS = 0.02, 0.02
_SMALL_TABLES = (steps, schema.entries, schema.usage, schema.aliases)
# A first request that was sent twice leaves its opening behind.
_OPENINGS = schema.openings.delete().where(
    sa.func.substr(schema.openings.c.key, 1, DIGEST_BYTES * 2).in_(
        sa.select(steps.c.hash).where(steps.c.conversation == sa.bindparam("of"))
    )
)


class _Pacer:
    def __init__(self) -> None:
        self._rested = time.monotonic()

    def give_way(self) -> None:
        if time.monotonic() - self._rested > WORK_SECONDS:
            time.sleep(REST_SECONDS)
            self._rested = time.monotonic()


def _unlink(database: Database, id: str, idle_since: float | None) -> None:
    row = conversations.delete().where(conversations.c.id == id)
    if idle_since is not None:  # it may have been used since it was chosen
        row = row.where(conversations.c.updated < idle_since)
    with database.connect(write=True) as connection:
        if connection.execute(row).rowcount:
            connection.execute(_OPENINGS, {"of": id})
            for table in _SMALL_TABLES:
                connection.execute(table.delete().where(table.c.conversation == id))
            note = database.insert(forgotten).on_conflict_do_nothing()
            connection.execute(note, {"conversation": id})


def _purge(database: Database, id: str, pacer: _Pacer) -> None:
    """A client that goes on has its steps archived again, and those are left alone."""
    is_linked = sa.exists().where(steps.c.conversation == id, steps.c.hash == archive.c.step)
    is_back = sa.exists().where(conversations.c.id == id)
    for key, unused in ((archive.c.step, ~is_linked), (attachments.c.hash, ~is_back)):
        table = key.table
        own = table.c.conversation == id
        few = sa.select(key).where(own, unused).limit(ROWS).correlate(None)
        deleted = ROWS
        while deleted:
            with database.connect(write=True) as connection:
                deleted = connection.execute(table.delete().where(own, key.in_(few))).rowcount
            pacer.give_way()
    with database.connect(write=True) as connection:
        connection.execute(forgotten.delete().where(forgotten.c.conversation == id))


def _scrub(database: Database, pacer: _Pacer) -> None:
    """SQLite overwrites deleted rows, but their words stay in its index and its log."""
    # A negative count starts to merge all the index's parts into one, and a positive one goes on
    # with that. Starting again would take in others' new writes each time, and never end.
    pages = -INDEX_PAGES
    is_merging = True
    while is_merging:
        with database.connect(write=True) as connection:
            before = connection.scalar(sa.select(sa.func.total_changes())) or 0
            connection.exec_driver_sql(
                f"INSERT INTO search(search, rank) VALUES ('merge', {pages})"
            )
            # The statement itself counts as one change.
            is_merging = (connection.scalar(sa.select(sa.func.total_changes())) or 0) > before + 1
        pages = INDEX_PAGES
        pacer.give_way()
    with database.connect() as connection:
        if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            raise StoreError(
                f"the rows are deleted, but another program is reading {database.name}, so its "
                "write-ahead log may still hold them. It is cleared when that program ends."
            )


def forget(database: Database, ids: Sequence[str], idle_since: float | None = None) -> None:
    """Remove conversations with all their branches, search rows and images."""
    pacer = _Pacer()
    for id in ids:
        _unlink(database, id, idle_since)
        pacer.give_way()
    with database.connect() as connection:
        unfinished = list(connection.scalars(sa.select(forgotten.c.conversation)))
    for id in unfinished:
        _purge(database, id, pacer)
    if database.is_sqlite and (unfinished or idle_since is None):
        _scrub(database, pacer)


def forget_quotes(database: Database, ids: Sequence[str]) -> int:
    """Remove the rules and approvals that quote these conversations, and count them."""
    entries = schema.project_entries
    hashes = sa.select(steps.c.hash).where(steps.c.conversation.in_(ids))
    is_quote = entries.c.quotes.in_(ids) | entries.c.quotes.in_(hashes)
    with database.connect(write=True) as connection:
        return connection.execute(entries.delete().where(is_quote)).rowcount


def forget_project(database: Database, workspace: str) -> int:
    """Remove a workspace's rules and approvals with their kept files, and count them."""
    entries, openings = schema.project_entries, schema.openings
    with database.connect(write=True) as connection:
        connection.execute(openings.delete().where(openings.c.workspace == workspace))
        return connection.execute(entries.delete().where(entries.c.workspace == workspace)).rowcount
