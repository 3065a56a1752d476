"""Format 2: projects, openings, and the keys by which an edited history is known again."""

from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from carryon import wire
from carryon.calls import grouping
from carryon.core.identity import call_key
from carryon.errors import StoreError
from carryon.store import packing

revision = "2"
down_revision = "1"

BATCH = 200  # archived steps in memory at once
_ARCHIVED = sa.text(
    "SELECT id, conversation, step, messages FROM archive WHERE id > :after ORDER BY id LIMIT :most"
)
_SET_CALL = sa.text('UPDATE steps SET "call" = :key WHERE conversation = :of AND hash = :step')


def _column(name: str, kind: type[sa.types.TypeEngine], key: bool = False) -> sa.Column:  # type: ignore[type-arg]
    return sa.Column(name, kind, nullable=False, primary_key=key)


def _key_of(packed: bytes) -> str:
    with suppress(StoreError):  # a damaged step must not keep the rest of the store closed
        sources = packing.unpack_messages(packed, lambda _: b'""')
        return call_key(grouping.build([wire.read(source) for source in sources], 1, [""]))
    return ""


def _fill_call_keys() -> None:
    connection, after = op.get_bind(), 0
    while rows := connection.execute(_ARCHIVED, {"after": after, "most": BATCH}).all():
        keys = [{"of": of, "step": step, "key": _key_of(body)} for _, of, step, body in rows]
        connection.execute(_SET_CALL, keys)
        after = rows[-1].id


def upgrade() -> None:
    text, whole, data = sa.Text, sa.Integer, sa.LargeBinary
    op.add_column("conversations", sa.Column("name", text, nullable=False, server_default=""))
    op.add_column(
        "conversations",
        sa.Column("is_helper", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.add_column("steps", sa.Column("call", text, nullable=False, server_default=""))
    op.add_column(
        "steps", sa.Column("closes", sa.Boolean, nullable=False, server_default=sa.false())
    )
    _fill_call_keys()
    op.create_table(
        "aliases", _column("key", text, key=True), _column("conversation", text, key=True)
    )
    op.create_table(
        "openings",
        _column("key", text, key=True),
        _column("workspace", text),
        _column("at", sa.Double),
        _column("views", whole),
        _column("body", data),
    )
    op.create_table(
        "project_entries",
        _column("id", whole, key=True),
        _column("caller", text),
        _column("workspace", text),
        _column("quotes", text),
        _column("body", data),
        sa.Column("data", data),
        sqlite_autoincrement=True,  # users name an entry by its id, so none is used twice
    )
    op.create_table("forgotten", _column("conversation", text, key=True))
    op.create_index("steps_by_call", "steps", ["call"])
    op.create_index("conversations_by_tip", "conversations", ["tip"])
    op.create_index("conversations_by_workspace", "conversations", ["workspace", "caller"])
    op.create_index("aliases_by_conversation", "aliases", ["conversation"])
    op.create_index("openings_by_time", "openings", ["at"])
    op.create_index("project_entries_by_project", "project_entries", ["workspace", "caller"])
