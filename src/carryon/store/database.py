"""Opening the database, bringing it to the current format, and transactions."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import OperationalError, SQLAlchemyError

from carryon.errors import DamageError, SettingsError, StoreError, needing
from carryon.store.schema import FORMAT, VERSION_TABLE

WAIT = 2  # seconds for a lock or a connection, before the store counts as failed
POLL = 0.01  # seconds
_FORMATS = [str(number) for number in range(1, int(FORMAT) + 1)]
_SMALLEST_PAGE = 512  # bytes; a SQLite file is whole pages
_DAMAGE = ("malformed", "not a database", "invalid page", "corrupt")  # in the databases' errors
_MIGRATION_LOCK = 20270102  # any number that no other program locks in PostgreSQL
_CREATING = threading.Lock()  # closing a file drops every lock that this process has on it
_MIGRATING = threading.Lock()  # Alembic keeps its context in a global


def _url(location: str) -> sa.URL:
    if "://" not in location:
        return sa.URL.create("sqlite", database=location)
    try:
        url = sa.make_url(location)
    except SQLAlchemyError, ValueError:
        raise SettingsError("store is not a valid database URL") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise SettingsError(f"store must be SQLite or PostgreSQL, not {url.get_backend_name()}")
    return url


def _prepare_file(path: Path) -> None:
    """Create it for its owner alone, and catch the damage that SQLite would write over."""
    with _CREATING:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
    if path.stat().st_size % _SMALLEST_PAGE:
        # With a log beside it, a write was interrupted, and SQLite will mend that.
        logs = (Path(f"{path}-{ending}") for ending in ("wal", "journal"))
        if not any(log.exists() for log in logs):
            raise OSError("file is cut short, or is not a database")


def _use_wal(connection: sa.Connection) -> None:
    """SQLite doesn't wait for this statement's lock, which others creating the store may hold."""
    deadline = time.monotonic() + WAIT
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(POLL)


def _sqlite(url: sa.URL) -> sa.Engine:
    # One connection, used in turns: SQLite has one writer anyway, and a lock doesn't poll.
    options = {"check_same_thread": False, "timeout": WAIT, "isolation_level": None}
    engine = sa.create_engine(
        url, poolclass=sa.StaticPool, pool_reset_on_return=None, connect_args=options
    )

    @sa.event.listens_for(engine, "do_connect")
    def prepare(*_: Any) -> None:
        if url.database and url.database != ":memory:":
            _prepare_file(Path(url.database))

    return engine


def _postgresql(url: sa.URL) -> sa.Engine:
    with needing("postgres"):
        from carryon.store.postgresql import engine
    return engine(url, WAIT)


class Database:
    """Connects at first use, so that a store that is down doesn't stop a program's start."""

    def __init__(self, location: str) -> None:
        url = _url(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else url.set(query={}).render_as_string()
        self._engine = _sqlite(url) if self.is_sqlite else _postgresql(url)
        self._lock = threading.RLock()
        self._kept: sa.Connection | None = None
        self._ready = False
        self.is_damaged = False  # somewhere; other reads and writes may still work

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can say what is to happen if the row is there already."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    @contextmanager
    def _turn(self) -> Iterator[sa.Connection]:
        """SQLite's one connection. It is kept, since opening it anew is felt on every request."""
        # With no limit, each thread in the queue would wait out a locked file in turn.
        if not self._lock.acquire(timeout=2 * WAIT):
            raise TimeoutError("it is busy")
        try:
            self._kept = kept = self._kept or self._engine.connect()
            try:
                yield kept
            except BaseException:
                kept.rollback()
                kept.connection.rollback()  # a commit that fails leaves its transaction open
                raise
        finally:
            self._lock.release()

    @contextmanager
    def connect(self, write: bool = False) -> Iterator[sa.Connection]:
        """A connection; with `write`, one transaction that commits when the block ends."""
        try:
            with self._turn() if self.is_sqlite else self._engine.connect() as connection:
                if not self._ready:
                    self._prepare(connection)
                if write and self.is_sqlite:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                if write or not self.is_sqlite:
                    connection.commit()
        except DamageError:
            self.is_damaged = True
            raise
        except (SQLAlchemyError, OSError) as error:
            # SQLAlchemy's own message would quote the parameters, which hold the conversation.
            cause = str(getattr(error, "orig", None) or error).partition("\n")[0]
            self.is_damaged |= self._ready and any(sign in cause for sign in _DAMAGE)
            raise StoreError(f"the store {self.name} failed: {cause}") from None

    def _format(self, connection: sa.Connection) -> str | None:
        inspector = sa.inspect(connection)
        tables = inspector.get_table_names()
        if VERSION_TABLE in tables:
            return connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if self.is_sqlite and (tables or inspector.get_view_names()):
            raise StoreError(f"{self.name} is another program's database; it was left unchanged")
        return None

    def _prepare(self, connection: sa.Connection) -> None:
        found = self._format(connection)
        if found not in (None, *_FORMATS):
            raise StoreError(
                f"the store {self.name} has format {found}, and this CarryOn reads up to "
                f"{FORMAT}; it was left unchanged. Upgrade CarryOn."
            )
        if found != FORMAT:
            self._migrate(connection)
        if self.is_sqlite:
            _use_wal(connection)
            for pragma in ("synchronous=NORMAL", "secure_delete=ON"):
                connection.exec_driver_sql(f"PRAGMA {pragma}")
        self._ready = True

    def _migrate(self, connection: sa.Connection) -> None:
        from alembic import command, config  # slow to import, and seldom needed

        settings = config.Config(attributes={"connection": connection})
        folder = str(Path(__file__).parent / "migrations")
        settings.set_main_option("script_location", folder.replace("%", "%%"))
        alone = (
            "BEGIN IMMEDIATE"
            if self.is_sqlite
            else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        )
        with _MIGRATING:
            connection.exec_driver_sql(alone)
            command.upgrade(settings, FORMAT)
            connection.commit()

    def close(self) -> None:
        with self._lock:
            if self._kept:
                self._kept.close()
            self._engine.dispose()
            self._kept, self._ready = None, False
