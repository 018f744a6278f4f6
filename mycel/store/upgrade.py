"""Creates the catalog's tables, and migrates those of an earlier release."""

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from mycel.errors import MycelError
from mycel.store import frontier_schema  # noqa: F401 (adds its tables to the metadata)
from mycel.store.schema import metadata

# The newest revision in migrations/. Naming it here saves importing Alembic at every start.
REVISION = "0001"

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def _revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(_version.name):
        return None
    revision: str | None = connection.scalar(select(_version.c.version_num))
    return revision


def is_up_to_date(connection: Connection) -> bool:
    return _revision_of(connection) == REVISION


def bring_up_to_date(connection: Connection) -> None:
    found = _revision_of(connection)
    if found is None:
        metadata.create_all(connection)
        _version.create(connection, checkfirst=True)
        connection.execute(_version.insert(), {"version_num": REVISION})
    elif found > REVISION:
        raise MycelError("A newer mycel wrote this catalog. Upgrade mycel.")
    elif found < REVISION:
        migrate(connection)


def migrate(connection: Connection) -> None:
    from alembic import command, config

    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "mycel.store:migrations")
    command.upgrade(settings, "head")
