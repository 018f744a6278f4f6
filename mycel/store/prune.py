"""Erases the captures that newer ones have superseded."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from mycel.store import ledger
from mycel.store.archive import Shard
from mycel.store.capture import Outcome, Source
from mycel.store.erase import erase_records, erase_replaced_imports, is_sealed, seal_open_shards
from mycel.store.rewrite import Span, upkeep
from mycel.store.schema import captures, shards
from mycel.store.store import Store
from mycel.store.versions import Stored, microseconds, newest_per_slot


@dataclass
class Pruned:
    captures: int = 0
    bytes: int = 0


def superseded(history: Sequence[Stored], before: datetime) -> list[Stored]:
    """Our captures older than `before` whose loss changes nothing for any reader or source."""
    # The crawler's next revisit refers to what it fetched itself, even if an import is newer.
    crawled = [c for c in history if c.source == Source.CRAWL]
    deciding = [*newest_per_slot(history), *newest_per_slot(crawled)]
    ids = {c.id for c in deciding} | {max(history, key=lambda c: c.date).id}
    dates = {(c.date, c.digest, c.audience) for c in deciding}  # a revisit lends its date
    cutoff = microseconds(before)
    kept = [
        c
        for c in history
        if c.origin or c.id in ids or c.date >= cutoff or (c.date, c.digest, c.audience) in dates
    ]
    referred_to = {(c.digest, c.audience) for c in kept if c.outcome == Outcome.UNCHANGED}
    originals = {
        (c.digest, c.audience): c
        for c in sorted(history, key=lambda c: c.date)
        if c.outcome == Outcome.CONTENT and not c.origin
    }
    needed = {*kept, *(originals[key] for key in referred_to & originals.keys())}
    if set(newest_per_slot(list(needed))) != set(newest_per_slot(history)):
        return []  # old content is what keeps an imported redirect from deciding
    return [c for c in history if c not in needed]


def prune(
    store: Store,
    before: datetime,
    *,
    dry_run: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Pruned:
    """One shard at a time, so it needs the space of one. Peers' shards stay as they were sent."""
    pruned = Pruned()
    if not dry_run:
        erase_replaced_imports(store)
        with upkeep(store):
            seal_open_shards(store)
    ours = store.shards.where(shards.c.origin == "", *([] if dry_run else [is_sealed()]))
    for done, listed in enumerate(ours, 1):
        with upkeep(store):  # taken for each shard, so that `forget` need not wait for them all
            if shard := store.shards.get(listed.id):
                unwanted = list(_superseded_in(store, shard, before))
                pruned.captures += len(unwanted)
                pruned.bytes += sum(span.length for span in unwanted)
                if not dry_run:
                    erase_records(store, shard, unwanted)
        progress(done, len(ours))
    return pruned


def _superseded_in(store: Store, shard: Shard, before: datetime) -> Iterator[Span]:
    with store.catalog.read() as connection:
        ids = connection.scalars(select(captures.c.page_id).where(captures.c.shard_id == shard.id))
        for batch in ledger.in_batches(set(ids)):
            for history in ledger.histories(connection, batch).values():
                for capture in superseded(history, before) if len(history) > 1 else ():
                    if capture.shard_id == shard.id:
                        yield Span(capture.offset, capture.length)
