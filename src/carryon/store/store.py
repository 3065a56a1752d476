"""The store's queries.

Every write to a conversation raises its revision by one, and succeeds only if the writer had seen
the revision before. So the first commit wins, and a reader can ask for what it hasn't seen.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy.dialects import postgresql, sqlite

from carryon.core.entries import Entry
from carryon.core.messages import Json
from carryon.core.steps import Step, passages
from carryon.core.usage import Usage
from carryon.store import packing, search
from carryon.store.database import Database
from carryon.store.schema import (
    archive,
    attachments,
    conversations,
    entries,
    metadata,
    steps,
    usage,
)

__all__ = ["Usage"]  # until its importers have moved to core.usage


class Conversation(Struct, frozen=True):
    id: str
    caller: str
    workspace: str
    title: str
    created: float
    updated: float
    revision: int
    tip: str  # the newest step of the branch that was last served


class Link(Struct, frozen=True, gc=False):
    """A step's place in its conversation."""

    hash: str
    parent: str
    number: int
    bound: int  # how many of its parent's entries it follows
    seen: float
    live: bool  # it was seen as it happened, so `seen` is its time


class Archived(Struct, frozen=True):
    step: Step
    messages: Sequence[Json]


class Placed(Struct, frozen=True):
    step: str
    number: int
    entry: Entry


class Changes(Struct, frozen=True):
    conversation: Conversation
    links: list[Link]
    entries: list[Placed]


def _of(table: sa.Table) -> sa.ColumnElement[bool]:
    return table.c.conversation == sa.bindparam("of")


def _unseen(table: sa.Table) -> sa.ColumnElement[bool]:
    return _of(table) & table.c.revision.between(sa.bindparam("first"), sa.bindparam("last"))


_CONVERSATION = conversations.select().where(conversations.c.id == sa.bindparam("of"))
_LINKS = sa.select(*(steps.c[name] for name in Link.__struct_fields__)).where(_unseen(steps))
_ENTRIES = (
    sa.select(entries.c.step, entries.c.number, entries.c.body)
    .where(_unseen(entries))
    .order_by(entries.c.number)
)
_ADVANCE = conversations.update().where(
    conversations.c.id == sa.bindparam("of"),
    conversations.c.revision == sa.bindparam("seen"),
    conversations.c.created == sa.bindparam("began"),
)
_MESSAGES = sa.select(archive.c.messages).where(
    _of(archive), archive.c.step == sa.bindparam("step")
)
_ATTACHMENT = sa.select(attachments.c.data).where(
    _of(attachments), attachments.c.hash == sa.bindparam("hash")
)
_COUNTS = ("prompt", "cached", "output", "unfolded")  # the first fields of `Usage`
_ADD_USAGE = usage.insert()
_PARENTS = sa.select(steps.c.hash, steps.c.parent).where(_of(steps))


class Store:
    def __init__(self, location: str) -> None:
        self.database = Database(location)
        insert = sqlite.insert if self.database.is_sqlite else postgresql.insert
        self._add = {table: table.insert() for table in (steps, entries, archive)}
        self._add |= {t: insert(t).on_conflict_do_nothing() for t in (conversations, attachments)}

    def changes(self, id: str, known: Conversation | None = None) -> Changes | None:
        """What was committed since `known`; None if there is no such conversation."""
        with self.database.connect() as connection:
            if not (row := connection.execute(_CONVERSATION, {"of": id}).first()):
                return None
            now = Conversation(*row)
            seen = known.revision if known and known.created == now.created else 0
            if seen == now.revision:
                return Changes(now, [], [])
            unseen = {"of": id, "first": seen + 1, "last": now.revision}
            links = [Link(*row) for row in connection.execute(_LINKS, unseen)]
            rows = connection.execute(_ENTRIES, unseen).all()
        return Changes(
            now, links, [Placed(s, n, packing.unpack_entry(body)) for s, n, body in rows]
        )

    def commit(self, changes: Changes, archived: Sequence[Archived]) -> bool:
        """Write all of it, or nothing if another commit took its revision first."""
        now = changes.conversation
        shared = {"conversation": now.id, "revision": now.revision}
        images: dict[str, bytes] = {}
        rows: dict[sa.Table, list[dict[str, Any]]] = {
            steps: [shared | structs.asdict(link) for link in changes.links],
            entries: [
                shared | {"step": p.step, "number": p.number, "body": packing.pack_entry(p.entry)}
                for p in changes.entries
            ],
            archive: [
                {
                    "conversation": now.id,
                    "step": item.step.hash,
                    "messages": packing.pack_messages(
                        item.messages, images if item.step.media else None
                    ),
                    "words": search.indexed("\n".join(text for _, text in passages(item.step))),
                }
                for item in archived
            ],
            attachments: [
                {"conversation": now.id, "hash": k, "data": v} for k, v in images.items()
            ],
        }
        with self.database.connect(write=True) as connection:
            if now.revision == 1:
                create = self._add[conversations].returning(conversations.c.id)
                won = connection.execute(create, structs.asdict(now)).first() is not None
            else:
                seen = {"of": now.id, "seen": now.revision - 1, "began": now.created}
                values = {"revision": now.revision, "updated": now.updated, "tip": now.tip}
                won = connection.execute(_ADVANCE, seen | values).rowcount == 1
            for table, added in rows.items():
                if won and added:
                    connection.execute(self._add[table], added)
        return won

    def conversations(
        self, *conditions: sa.ColumnElement[bool], **equal: str
    ) -> list[Conversation]:
        """The most lately used first."""
        query = conversations.select().where(*conditions).filter_by(**equal)
        with self.database.connect() as connection:
            rows = connection.execute(query.order_by(conversations.c.updated.desc()))
            return [Conversation(*row) for row in rows]

    def find(self, id: str, **equal: str) -> list[tuple[Conversation, str]]:
        """Conversations with this id or with a checkpoint of this id, and the step that it names."""

        def starts(column: sa.Column[str]) -> sa.ColumnElement[bool]:
            return column.between(id, id + "z")

        with self.database.connect() as connection:
            query = sa.select(steps.c.conversation, steps.c.hash).where(starts(steps.c.hash))
            named = {row[0]: row[1] for row in connection.execute(query.limit(9))}
        wanted = starts(conversations.c.id) | conversations.c.id.in_(named)
        found = self.conversations(wanted, **equal)
        return [(c, c.tip if c.id.startswith(id) else named[c.id]) for c in found]

    def branch(self, conversation: str, tip: str) -> list[str]:
        """The hashes of a step and of all before it, in order."""
        with self.database.connect() as connection:
            parents = {row[0]: row[1] for row in connection.execute(_PARENTS, {"of": conversation})}
        hashes = []
        while tip in parents:
            hashes.append(tip)
            tip = parents[tip]
        return hashes[::-1]

    def messages(self, conversation: str, hashes: Sequence[str]) -> list[list[Json]]:
        """The archived messages of each of these steps, as they were sent."""
        with self.database.connect() as connection:

            def one(query: sa.Select[Any], **values: str) -> bytes:
                data: bytes = connection.execute(query, {"of": conversation, **values}).scalar_one()
                return data

            return [
                packing.unpack_messages(
                    one(_MESSAGES, step=step), lambda key: one(_ATTACHMENT, hash=key)
                )
                for step in hashes
            ]

    def search(self, conversation: str, query: str, loose: bool) -> list[str]:
        with self.database.connect() as connection:
            return search.search(connection, conversation, query, loose)

    def add_usage(self, conversation: str, used: Usage, folding: bool = False) -> None:
        counts = {name: getattr(used, name) for name in _COUNTS}
        values = {"conversation": conversation, "folding": folding, **counts}
        with self.database.connect(write=True) as connection:
            connection.execute(_ADD_USAGE, values)

    def usage(self, conversation: str, folding: bool = False) -> Usage:
        """The sum over the agent's calls or, with `folding`, over the fold model's."""
        sums = (sa.func.coalesce(sa.func.sum(usage.c[name]), 0) for name in _COUNTS)
        query = sa.select(*sums, sa.func.count()).where(_of(usage), usage.c.folding == folding)
        with self.database.connect() as connection:
            return Usage(*map(int, connection.execute(query, {"of": conversation}).one()))

    def older_than(self, time: float, **equal: str) -> list[Conversation]:
        return self.conversations(conversations.c.updated < time, **equal)

    def forget(self, ids: Sequence[str]) -> None:
        """Remove conversations with all their branches, search rows and images."""
        if not ids:
            return
        with self.database.connect(write=True) as connection:
            for id in ids:
                for table in metadata.tables.values():  # conversations first, which locks it
                    column = table.c.id if table is conversations else table.c.conversation
                    connection.execute(table.delete().where(column == id))
        self.database.scrub()
