"""The store's queries.

Every write to a conversation raises its revision by one, and succeeds only if the writer had seen
the revision before. So the first commit wins, and a reader can ask for what it hasn't seen.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from msgspec import Struct, structs

from carryon import wire
from carryon.calls import grouping
from carryon.core.entries import Entry
from carryon.core.messages import Json
from carryon.core.steps import ID_LENGTH, Step, passages
from carryon.core.usage import Usage
from carryon.store import packing, search
from carryon.store.database import Database
from carryon.store.openings import StoredOpenings
from carryon.store.projects import Project, StoredProjects
from carryon.store.schema import (
    aliases,
    archive,
    attachments,
    conversations,
    entries,
    steps,
    usage,
)

MOST_NAMESAKES = 50  # steps whose hashes start with an id


class Conversation(Struct, frozen=True):
    id: str
    caller: str
    workspace: str
    title: str
    created: float
    updated: float
    revision: int
    tip: str  # the newest step of the branch that was last served
    name: str = ""  # the caller's own for it
    is_helper: bool = False  # a sub-agent's


class Link(Struct, frozen=True, gc=False):
    """A step's place in its conversation."""

    hash: str
    parent: str
    number: int
    bound: int  # how many of its parent's entries it follows
    seen: float
    live: bool  # it was seen as it happened, so `seen` is its time
    call: str = ""  # its call key
    closes: bool = False  # it is a reply that ends a turn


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


def steps_from(
    items: Sequence[Step | list[Json]], hashes: Sequence[str], first: int = 1
) -> list[Step]:
    """A run of steps, each given as itself or as its archived messages."""
    made: list[Step] = []
    in_head = first == 1
    for number, (item, hash) in enumerate(zip(items, hashes, strict=True), first):
        if not isinstance(item, Step):
            messages = [wire.read(source) for source in item]
            is_head = in_head and messages[0].role != "agent"
            item = grouping.build(messages, number, [hash], 0, made[-1] if made else None, is_head)
        in_head = in_head and item.role != "agent"
        made.append(item)
    return made


class Store:
    def __init__(self, location: str) -> None:
        self.database = Database(location)
        self.openings = StoredOpenings(self.database)
        self.projects = StoredProjects(self.database)
        self._add = {table: table.insert() for table in (steps, entries)}
        # The archive of a conversation that is being forgotten may still hold a step that is resent.
        for table in (conversations, archive, attachments, aliases):
            self._add[table] = self.database.insert(table).on_conflict_do_nothing()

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
            placed = [Placed(row.step, row.number, packing.unpack_entry(row.body)) for row in rows]
        return Changes(now, links, placed)

    def commit(self, changes: Changes, archived: Sequence[Archived], keys: Sequence[str]) -> bool:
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
            aliases: [{"conversation": now.id, "key": key} for key in keys],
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
                values = {
                    "revision": now.revision,
                    "updated": now.updated,
                    "tip": now.tip,
                    "title": now.title,
                }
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

    def workspaces(self) -> list[str]:
        with self.database.connect() as connection:
            return list(connection.scalars(sa.select(conversations.c.workspace).distinct()))

    def find(self, id: str, **equal: str) -> list[tuple[Conversation, str]]:
        """Conversations with this id or with a checkpoint of this id, and the step that it names."""

        def starts(column: sa.Column[str]) -> sa.ColumnElement[bool]:
            return column.between(id, id + "z")

        with self.database.connect() as connection:
            query = sa.select(steps.c.conversation, steps.c.hash).where(starts(steps.c.hash))
            named = {row[0]: row[1] for row in connection.execute(query.limit(MOST_NAMESAKES))}
        wanted = starts(conversations.c.id) | conversations.c.id.in_(named)
        found = self.conversations(wanted, **equal)
        by_id = [(each, each.tip) for each in found if each.id.startswith(id)]
        by_step = [(each, named[each.id]) for each in found if each.id in named]
        # A first reply's hash is also the id of the first conversation that had it.
        return (by_step or by_id) if len(id) == ID_LENGTH else (by_id or by_step)

    def with_call(self, keys: Sequence[str], caller: str, workspace: str) -> str | None:
        """The id of the latest unnamed conversation that has a step with one of these call keys."""
        holders = sa.select(steps.c.conversation).where(steps.c.call.in_(keys))
        scope = {"caller": caller, "workspace": workspace, "name": ""}
        found = self.conversations(conversations.c.id.in_(holders), **scope)
        return found[0].id if found else None

    def with_steps(self, hashes: Sequence[str]) -> list[str]:
        """A few conversations that have any of these steps, those that share the most first."""
        query = sa.select(steps.c.conversation).where(steps.c.hash.in_(hashes))
        query = query.order_by(steps.c.number.desc(), steps.c.seen.desc()).limit(MOST_NAMESAKES)
        with self.database.connect() as connection:
            return list(dict.fromkeys(connection.scalars(query)))

    def ending_at(self, hashes: Sequence[str]) -> list[Conversation]:
        return self.conversations(conversations.c.tip.in_(hashes))

    def aliased(self, key: str, **equal: str) -> list[Conversation]:
        known = sa.select(aliases.c.conversation).where(aliases.c.key == key)
        return self.conversations(conversations.c.id.in_(known), **equal)

    def link(self, conversation: str, hash: str) -> Link:
        query = sa.select(*_LINKS.selected_columns).where(_of(steps), steps.c.hash == hash)
        with self.database.connect() as connection:
            return Link(*connection.execute(query, {"of": conversation}).one())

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

    def search(self, scope: str | Project, query: str, loose: bool) -> list[search.Hit]:
        """In a conversation, or in all of a project's."""
        with self.database.connect() as connection:
            return search.search(connection, scope, query, loose)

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
