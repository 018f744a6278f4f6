"""Connections to the catalog, on SQLite or PostgreSQL."""

import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import URL, Connection, Engine, Table, create_engine, event, select, text
from sqlalchemy.exc import DatabaseError

from mycel.errors import CatalogDown, MycelError
from mycel.node import Node
from mycel.store.folder_mark import mark_file, mark_in, set_mark, verify_mark
from mycel.store.schema import counters
from mycel.store.space import reporting_full_disk
from mycel.store.upgrade import bring_up_to_date, is_up_to_date

if TYPE_CHECKING:
    from sqlalchemy.dialects.sqlite import Insert

# A rebuilt catalog numbers its pages anew, so an index records which catalog it follows.
IDENTITY = "identity"
PAGES_STORED = "pages_stored"
INDEX_QUEUE = "index_queue"


class Catalog:
    def __init__(self, node: Node) -> None:
        self._folder = node.path
        self.engine = _connect(node)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        try:
            self._prepare(node)
        except CatalogDown:
            raise
        except DatabaseError as error:
            if not self.is_sqlite:
                raise MycelError(f"Cannot open the catalog in PostgreSQL: {error.orig}") from error
            raise MycelError(
                f"Cannot open the catalog at {self.engine.url.database}: {error.orig}. "
                "Move it away and run `mycel check --repair`."
            ) from error

    def _prepare(self, node: Node) -> None:
        if self.is_sqlite and not (node.path / "mycel.sqlite").exists():
            # Changing the journal mode does not wait for other connections, so one process does it.
            with node.lock("catalog"), self.read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        with self.read() as connection:
            if is_up_to_date(connection):
                if self.is_sqlite:
                    return
                if mark := mark_in(connection):
                    verify_mark(node, mark)
                    return
        with node.lock("catalog"), self.write() as connection:
            if not self.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('mycel'))"))
            bring_up_to_date(connection)
            identity = {"name": IDENTITY, "value": secrets.randbits(62)}
            connection.execute(self.insert(counters).on_conflict_do_nothing(), identity)
            if not self.is_sqlite:
                if mark := mark_in(connection):
                    verify_mark(node, mark)
                else:
                    set_mark(node, connection)

    def read(self) -> Connection:
        """A connection for queries, to use in a `with` block."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, durable: bool = False) -> Iterator[Connection]:
        """One transaction. On SQLite it waits for the write lock first, so it cannot deadlock.

        A `durable` one survives a power cut, and so do all before it.
        """
        with reporting_full_disk(self._folder), self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql(
                    f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}"
                )
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert(self, table: Table) -> "Insert":
        """An INSERT with the `on_conflict_*` methods, which both dialects spell alike."""
        if self.is_sqlite:
            from sqlalchemy.dialects import sqlite

            return sqlite.insert(table)
        from mycel.store import postgres

        return postgres.Insert(table)  # type: ignore[return-value]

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
    file = node.path / "mycel.sqlite"
    if node.config.catalog.url:
        if file.exists():
            raise MycelError(
                f"catalog.url is set, but this node's catalog is still {file}. "
                "Run `mycel catalog move URL`."
            )
        from mycel.store import postgres

        return postgres.connect(node.config.catalog.url)
    if not file.exists() and mark_file(node).exists():
        raise MycelError(
            "This node's catalog is in PostgreSQL, and catalog.url is not set. Set it. To go back "
            f"to SQLite, delete {mark_file(node)} and run `mycel check --repair`."
        )
    url = URL.create("sqlite", database=str(file))
    engine = create_engine(url, connect_args={"timeout": 120, "isolation_level": None})
    event.listen(engine, "connect", _tune_sqlite)
    return engine


def _tune_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # A power cut may undo the last commits. Their records are synced; the next start adopts them.
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA journal_size_limit = 16777216")
    connection.execute("PRAGMA cache_size = -16000")
    connection.execute("PRAGMA secure_delete = ON")
