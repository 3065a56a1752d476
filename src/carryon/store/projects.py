"""A project's rules and approvals. They are only appended, so deleting one undoes it."""

from typing import NamedTuple

import sqlalchemy as sa

from carryon.core.entries import Steering
from carryon.errors import StoreError
from carryon.store import packing
from carryon.store.database import Database
from carryon.store.schema import project_entries as entries

_OWN = (entries.c.workspace == sa.bindparam("folder")) & (entries.c.caller == sa.bindparam("who"))
_IDS = sa.select(entries.c.id).where(_OWN).order_by(entries.c.id)
_BODIES = _IDS.add_columns(entries.c.body)


class Project(NamedTuple):
    caller: str
    workspace: str

    @property
    def bound(self) -> dict[str, str]:
        return {"who": self.caller, "folder": self.workspace}


class StoredProjects:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self, project: Project, known: dict[int, Steering]) -> dict[int, Steering]:
        """The entries by id, the oldest first: `known` itself, if nothing has changed."""
        with self._database.connect() as connection:
            if list(connection.scalars(_IDS, project.bound)) == list(known):
                return known
            rows = connection.execute(_BODIES, project.bound).all()
        found = {id: packing.unpack_entry(body) for id, body in rows}
        return {id: entry for id, entry in found.items() if isinstance(entry, Steering)}

    def add(self, project: Project, entry: Steering, quotes: str, data: bytes | None) -> None:
        row = project._asdict() | {
            "quotes": quotes,
            "body": packing.pack_entry(entry),
            "data": data,
        }
        with self._database.connect(write=True) as connection:
            connection.execute(entries.insert(), row)

    def remove(self, project: Project, id: int) -> None:
        with self._database.connect(write=True) as connection:
            connection.execute(entries.delete().where(_OWN, entries.c.id == id), project.bound)

    def data(self, id: int) -> bytes | None:
        """The bytes that were kept with an approval."""
        with self._database.connect() as connection:
            row = connection.execute(sa.select(entries.c.data).where(entries.c.id == id)).first()
        if not row:
            raise StoreError("the approval was removed meanwhile")
        data: bytes | None = row.data
        return data

    def workspaces(self) -> list[str]:
        with self._database.connect() as connection:
            return list(connection.scalars(sa.select(entries.c.workspace).distinct()))
