"""Puts right what `check` finds. The shards are the truth, and the catalog follows them."""

import logging
import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from mycel.audience import Audience
from mycel.store import archive, check, ledger, records
from mycel.store.archive import Shard
from mycel.store.capture import Source
from mycel.store.check import Fault, Problem
from mycel.store.erase import (
    delete_captures,
    drop_shards,
    scrub,
    seal_open_shards,
    shards_with_loose_records,
)
from mycel.store.records import DamagedRecord, Member, ShardLabel
from mycel.store.rewrite import draft_for, finish_rewrites, sync
from mycel.store.schema import captures, pages, shards
from mycel.store.store import Store

log = logging.getLogger(__name__)

_GZIP_MAGIC = b"\x1f\x8b\x08"
# With its label and its row both lost, nobody knows who was meant to see a shard.
_CAUTIOUS_LABEL = ShardLabel(Audience.OWNER, Source.IMPORT)


def repair(store: Store, found: Sequence[Problem], progress: Callable[[int, int], None]) -> None:
    """Hold `upkeep`. It can be interrupted and run again."""
    with store.catalog.write() as connection:
        connection.execute(captures.delete().where(check.is_stray()))
        connection.execute(shards.update().values(named=None))
    for fault, path, shard in found:
        if shard and fault is Fault.MISSING_FILE:
            drop_shards(store, [shard])
        elif path and fault is Fault.UNLABELLED_FILE:
            _salvage(store, path, shard)
        elif shard and fault is Fault.DAMAGED_FILE:
            seal_open_shards(store)
            if sealed := store.shards.get(shard.id):
                _salvage(store, sealed.path(store.node), sealed)
        elif shard and fault is Fault.WRONG_ROWS:
            delete_captures(store, captures.c.shard_id == shard.id)
    for path in _unlisted(store):
        with path.open("rb") as file:
            is_sound = archive.sealed_path(path, archive.sha256_of(file)) == path
        if not is_sound:
            _salvage(store, path, None)
    unlisted = _unlisted(store)
    for done, path in enumerate(unlisted, 1):
        try:
            store.shards.adopt(path)
        except DamagedRecord as error:
            log.warning("%s: %s", path, error)
        progress(done, len(unlisted))
    _adopt_loose_records(store, found)
    _erase_forgotten(store)
    _recount(store)


def _unlisted(store: Store) -> list[Path]:
    return [
        p.path for p in check.unlisted_files(store) if p.path and p.fault is Fault.UNLISTED_FILE
    ]


def _adopt_loose_records(store: Store, found: Sequence[Problem]) -> None:
    """Also those that were mere duplicates until their twin was lost."""
    if any(problem.shard for problem in found):
        seal_open_shards(store)
        for shard in shards_with_loose_records(store):
            store.shards.adopt(shard.path(store.node), from_start=True)


def _salvage(store: Store, path: Path, shard: Shard | None) -> None:
    """Replace a damaged shard by an unlisted one that holds its whole records."""
    with draft_for(path).open("xb") as draft:
        for number, (member, stored) in enumerate(_whole_members(path)):
            if number == 0 and member.offset and not archive.origin_of(store.node, path):
                draft.write(records.encode_label(shard.label if shard else _CAUTIOUS_LABEL))
            draft.write(stored)
        sync(draft)
        if not draft.tell():
            Path(draft.name).unlink()
    drop_shards(store, [shard] if shard else [])
    path.unlink(missing_ok=True)
    finish_rewrites(store)


def _whole_members(path: Path) -> Iterator[tuple[Member, bytes]]:
    if not path.stat().st_size:
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        offset = 0
        while (offset := data.find(_GZIP_MAGIC, offset)) >= 0:
            file.seek(offset)
            with suppress(DamagedRecord):
                for member in records.members(file):
                    offset = member.offset + member.length
                    if member.record.startswith(b"WARC/"):
                        yield member, data[member.offset : offset]
            offset += 1


def _erase_forgotten(store: Store) -> None:
    if forgotten := store.exclusions.snapshot().forgotten:
        seal_open_shards(store)
        with store.catalog.read() as connection:
            rows = connection.execute(select(pages.c.id, pages.c.url))
            ids = [page_id for page_id, url in rows if url in forgotten]
        for batch in ledger.in_batches(ids):
            delete_captures(store, captures.c.page_id.in_(batch))
        scrub(store)


def _recount(store: Store) -> None:
    for ids in filter(None, check.wrongly_marked_pages(store)):
        with store.catalog.write() as connection:
            ledger.settle(store.catalog, connection, ids)
    for name in check.TOTALS:
        with store.catalog.write() as connection:
            excess = connection.execute(select(check.excess(name))).scalar_one()
            store.catalog.add_to_counters(connection, {name: -excess})
