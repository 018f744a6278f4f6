"""Copies a running node into a folder that is itself a node, without an index."""

import hashlib
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, func, select, text

from mycel.errors import MycelError
from mycel.store import archive, records
from mycel.store.archive import Shard
from mycel.store.catalog import IDENTITY
from mycel.store.rewrite import sync, upkeep
from mycel.store.schema import metadata, shards
from mycel.store.store import Store
from mycel.store.upgrade import bring_up_to_date
from mycel.userfiles import read_text, sync_folder, write_atomically

_CATALOG = "mycel.sqlite"
_MARKER = "BACKUP"  # holds the identity of the catalog that this is a backup of
_PART = ".part"
_NOT_COPIED = ("-wal", "-shm", "-journal", ".log", ".lock", ".moved", "catalog.id", _PART)


@dataclass
class Backup:
    shards: int = 0
    copied: int = 0
    bytes: int = 0
    removed: int = 0  # shards that the node has since rewritten or erased


def back_up(store: Store, folder: Path, progress: Callable[[int, int], None]) -> Backup:
    """Shards, then the catalog, then removals: an interrupted run leaves the last backup whole."""
    folder, result = folder.resolve(), Backup()
    _claim(store, folder)
    with FileLock(folder / "backup.lock"), upkeep(store):
        snapshot = folder / (_CATALOG + _PART)
        listed = _snapshot_catalog(store, snapshot)
        wanted = set()
        for done, shard in enumerate(listed, 1):
            target = folder / "warc" / shard.name
            target = archive.sealed_path(target, shard.sha256) if shard.sha256 else target
            wanted.add(target)
            if not target.exists() or target.stat().st_size != shard.size:
                _copy_shard(store, shard, target)
                result.copied += 1
                result.bytes += shard.size
            progress(done, len(listed))
        wanted |= _copy_operator_files(store, folder)
        for suffix in ("-wal", "-shm"):  # left by opening the backup; they belong to the old file
            (folder / (_CATALOG + suffix)).unlink(missing_ok=True)
        _put_in_place(snapshot)
        result.shards, result.removed = len(listed), _remove_others(folder, wanted)
    return result


def _claim(store: Store, folder: Path) -> None:
    if folder.is_relative_to(store.node.path) or store.node.path.is_relative_to(folder):
        raise MycelError("Name a folder that is apart from the node's, best on another disk.")
    identity, marker = str(store.catalog.counter(IDENTITY)), folder / _MARKER
    if marker.exists():
        if read_text(marker).strip() != identity:
            raise MycelError(
                f"{folder} is the backup of another node, or of this one before its catalog was "
                "rebuilt. Name a new folder."
            )
        return
    folder.mkdir(parents=True, exist_ok=True)
    if any(path.name != "lost+found" for path in folder.iterdir()):
        raise MycelError(f"{folder} is not empty, and is not a backup. Name a new folder.")
    folder.chmod(0o700)  # it will hold the owner's token, key and private pages
    write_atomically(marker, f"{identity}\n")


def _snapshot_catalog(store: Store, path: Path) -> list[Shard]:
    """Copy the catalog as it is at one moment, and return its shards."""
    if store.catalog.is_sqlite:
        _copy_database(store.node.path / _CATALOG, path)
    else:
        path.unlink(missing_ok=True)
    engine = create_engine(URL.create("sqlite", database=str(path)))
    try:
        if not store.catalog.is_sqlite:
            with store.catalog.read() as source, engine.begin() as target:
                target.exec_driver_sql("PRAGMA journal_mode = WAL")
                bring_up_to_date(target)
                _copy_tables(source.execution_options(isolation_level="REPEATABLE READ"), target)
        with engine.connect() as connection:
            return [Shard._make(row) for row in connection.execute(select(shards))]
    finally:
        engine.dispose()


def _copy_tables(postgres: Connection, sqlite: Connection) -> None:
    for table in metadata.sorted_tables:
        rows = postgres.execute(select(table), execution_options={"yield_per": 5000})
        for batch in rows.mappings().partitions():
            sqlite.execute(table.insert(), list(map(dict, batch)))
        if table.kwargs.get("sqlite_autoincrement"):  # an id must never be used twice
            sequence = func.pg_get_serial_sequence(table.name, "id")
            last = postgres.scalar(select(func.pg_sequence_last_value(sequence))) or 0
            update = text("UPDATE sqlite_sequence SET seq = :last WHERE name = :name")
            sqlite.execute(update, {"last": last, "name": table.name})


def _copy_database(source: Path, target: Path) -> None:
    target.unlink(missing_ok=True)
    with (
        closing(sqlite3.connect(source, timeout=120)) as live,
        closing(sqlite3.connect(target)) as copy,
    ):
        try:
            live.backup(copy)
        except sqlite3.DatabaseError as error:
            raise MycelError(f"Cannot copy {source} to {target.parent}: {error}.") from error


def _copy_shard(store: Store, shard: Shard, target: Path) -> None:
    """Of a shard that is still open, only the bytes that the snapshot knows."""
    target.parent.mkdir(parents=True, exist_ok=True)
    part, digest = _part_of(target), hashlib.sha256()
    try:
        _, source = store.shards.open(shard.id)
    except FileNotFoundError as error:
        raise MycelError(f"{shard.path(store.node)} is missing. Run `mycel check`.") from error
    with source, part.open("wb") as copy:
        size = shard.size
        size = size or next(records.members(source)).length  # a new shard has only its label
        source.seek(0)
        while block := source.read(min(2**20, size - copy.tell())):
            digest.update(block)
            copy.write(block)
    if shard.sha256 not in (None, digest.hexdigest()):
        raise MycelError(f"{shard.path(store.node)} is damaged. Run `mycel check`.")
    _put_in_place(part)


def _copy_operator_files(store: Store, folder: Path) -> set[Path]:
    node, copies = store.node, set()
    for path in [*node.path.iterdir(), *node.warc_dir.glob("peers/*/*.txt")]:
        if path.is_file() and not path.name.endswith((*_NOT_COPIED, _CATALOG, _MARKER)):
            target = folder / path.relative_to(node.path)
            target.parent.mkdir(parents=True, exist_ok=True)
            part = _part_of(target)
            if path.suffix == ".sqlite":
                _copy_database(path, part)
            elif path.name == "mycel.toml":
                write_atomically(part, _without_catalog_url(read_text(path)))
            else:
                shutil.copy(path, part)
            _put_in_place(part)
            copies.add(target)
    return copies


def _without_catalog_url(settings: str) -> str:
    """A restored node must use the copied catalog, and leave the live database alone."""
    document = tomlkit.parse(settings)
    for section in [name for name in document if name.lower() == "catalog"]:
        del document[section]
    return tomlkit.dumps(document)


def _part_of(target: Path) -> Path:
    return target.with_name(target.name + _PART)


def _put_in_place(part: Path) -> None:
    with part.open("rb") as file:
        sync(file)
    part.replace(part.with_suffix(""))
    sync_folder(part.parent)


def _remove_others(folder: Path, wanted: set[Path]) -> int:
    """What the node has erased leaves its backup too, and so does an index made in place."""
    shutil.rmtree(folder / "index", ignore_errors=True)
    others = [p for p in (folder / "warc").rglob("*") if p.is_file() and p not in wanted]
    for path in others:
        path.unlink()
    return sum(path.name.endswith(archive.SEALED_SUFFIX) for path in others)
