"""The tables of the current format. A change here needs a migration and a new `FORMAT`."""

from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, MetaData, Table, Text

FORMAT = "2"
VERSION_TABLE = "carryon_format"

metadata = MetaData()

conversations = Table(
    "conversations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("updated", Double, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("tip", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("is_helper", Boolean, nullable=False),
)
steps = Table(
    "steps",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("hash", Text, primary_key=True),
    Column("parent", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("bound", Integer, nullable=False),
    Column("seen", Double, nullable=False),
    Column("live", Boolean, nullable=False),
    Column("call", Text, nullable=False),
    Column("closes", Boolean, nullable=False),
    Column("revision", Integer, nullable=False),
)
entries = Table(
    "entries",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("step", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("revision", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
archive = Table(
    "archive",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("step", Text, nullable=False),
    Column("messages", LargeBinary, nullable=False),
    Column("words", Text, nullable=False),
)
usage = Table(
    "usage",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("conversation", Text, nullable=False),
    Column("folding", Boolean, nullable=False),
    Column("prompt", Integer, nullable=False),
    Column("cached", Integer, nullable=False),
    Column("output", Integer, nullable=False),
    Column("unfolded", Integer, nullable=False),
)
attachments = Table(
    "attachments",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("hash", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
aliases = Table(
    "aliases",
    metadata,
    Column("key", Text, primary_key=True),
    Column("conversation", Text, primary_key=True),
)
openings = Table(
    "openings",
    metadata,
    Column("key", Text, primary_key=True),
    Column("workspace", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("views", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
)
project_entries = Table(
    "project_entries",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("caller", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("quotes", Text, nullable=False),  # the conversation or head that it quotes, if any
    Column("body", LargeBinary, nullable=False),
    Column("data", LargeBinary),  # an approved file's bytes
)
forgotten = Table(
    "forgotten",
    metadata,
    Column("conversation", Text, primary_key=True),  # its archive is still to be deleted
)
