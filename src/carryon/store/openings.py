"""The entries of runs whose first reply is still to come, so that they have no conversation yet."""

from collections.abc import Sequence

from msgspec import Struct

from carryon.core.entries import Entry
from carryon.core.messages import digest
from carryon.store import packing
from carryon.store.database import Database
from carryon.store.schema import openings


class Opening(Struct, frozen=True):
    at: float  # when it was last served or steered
    views: int  # that were served and have had no reply
    entries: tuple[Entry, ...]


def key_of(head: str, session: str) -> str:
    """It starts with the head's hash, by which forgetting a conversation finds it."""
    return head + digest(session).hex()


class StoredOpenings:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, keys: Sequence[str]) -> dict[str, Opening]:
        with self._database.connect() as connection:
            rows = connection.execute(openings.select().where(openings.c.key.in_(keys))).all()
        return {r.key: Opening(r.at, r.views, packing.unpack_entries(r.body)) for r in rows}

    def write(
        self, replaced: Sequence[str], key: str, opening: Opening, workspace: str, expired: float
    ) -> bool:
        """Put an opening in the place of others, and drop all that are older than `expired`."""
        values = {"at": opening.at, "views": opening.views}
        row = values | {"workspace": workspace, "body": packing.pack_entries(opening.entries)}
        put = self._database.insert(openings).values(key=key, **row)
        is_obsolete = openings.c.key.in_(replaced) | (openings.c.at < expired)
        with self._database.connect(write=True) as connection:
            connection.execute(openings.delete().where(is_obsolete))
            if opening.entries:
                connection.execute(put.on_conflict_do_update(index_elements=["key"], set_=row))
        return True
