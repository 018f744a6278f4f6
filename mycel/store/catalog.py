"""Connections to the catalog, on SQLite or PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, make_url, select, text
from sqlalchemy.exc import ArgumentError, DatabaseError

from mycel.errors import MycelError
from mycel.node import Node
from mycel.store.schema import counters
from mycel.store.upgrade import bring_up_to_date, is_up_to_date

if TYPE_CHECKING:
    from sqlalchemy.dialects.sqlite import Insert

# A rebuilt catalog numbers its pages anew, so an index records which catalog it follows.
IDENTITY = "identity"
PAGES_STORED = "pages_stored"
INDEX_QUEUE = "index_queue"


class Catalog:
    def __init__(self, node: Node) -> None:
        self.engine = _connect(node)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        try:
            self._prepare(node)
        except DatabaseError as error:
            advice = (
                "Move it away and run `mycel check --repair`" if self.is_sqlite else "Is it up?"
            )
            raise MycelError(
                f"Cannot open the catalog at {self.engine.url}: {error.orig}. {advice}"
            ) from error

    def _prepare(self, node: Node) -> None:
        if self.is_sqlite and not (node.path / "mycel.sqlite").exists():
            # Changing the journal mode does not wait for other connections, so one process does it.
            with node.lock("catalog"), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.read() as connection:
            if is_up_to_date(connection):
                return
        with node.lock("catalog"), self.write() as connection:
            if not self.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('mycel'))"))
            bring_up_to_date(connection)
            identity = {"name": IDENTITY, "value": secrets.randbits(62)}
            connection.execute(self.insert(counters).on_conflict_do_nothing(), identity)

    def read(self) -> Connection:
        """A connection for queries, to use in a `with` block."""
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. On SQLite it waits for the write lock first, so it cannot deadlock."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert(self, table: Table) -> "Insert":
        """An INSERT with the `on_conflict_*` methods, which both dialects spell alike."""
        if self.is_sqlite:
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)  # type: ignore[return-value]

    def add_to_counters(self, connection: Connection, changes: Mapping[str, int]) -> None:
        """Call this last in a transaction: other writers wait for these rows until it commits."""
        rows = [{"name": name, "value": value} for name, value in sorted(changes.items()) if value]
        if rows:
            insert = self.insert(counters)
            total = {"value": counters.c.value + insert.excluded.value}
            connection.execute(insert.on_conflict_do_update(["name"], set_=total), rows)

    def counter(self, name: str) -> int:
        with self.read() as connection:
            return connection.scalar(select(counters.c.value).where(counters.c.name == name)) or 0

    def close(self) -> None:
        self.engine.dispose()


def _connect(node: Node) -> Engine:
    if not node.config.catalog.url:
        url = URL.create("sqlite", database=str(node.path / "mycel.sqlite"))
        engine = create_engine(url, connect_args={"timeout": 120, "isolation_level": None})
        event.listen(engine, "connect", _tune_sqlite)
        return engine
    try:
        url = make_url(node.config.catalog.url)
    except ArgumentError:
        url = URL.create("unreadable")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise MycelError("catalog.url must look like postgresql://user@host/database.")
    try:
        return create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True)
    except ImportError as error:
        raise MycelError('PostgreSQL needs an extra: run pip install ".[postgres]".') from error


def _tune_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # A power cut may undo the last commits; their records are synced, and the next start adopts them.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_size_limit = 16777216")
    connection.execute("PRAGMA cache_size = -16000")
    connection.execute("PRAGMA secure_delete = ON")
