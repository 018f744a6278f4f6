"""The sender's side of `/mycel/sync/1`."""

import time

from sqlalchemy import select

from mycel.audience import Audience
from mycel.peers.content_id import cid_of, sha256_in
from mycel.peers.protocol import CATALOG_PAGE, Catalog, Code, Fetch, List, Offer, Refused
from mycel.store import archive, records
from mycel.store.schema import shards
from mycel.store.store import Store

_SEAL_EVERY_SECONDS = 60
_SEAL_WAIT_SECONDS = 2
# What a peer shared with us is not ours to pass on.
_OURS_TO_SHARE = (shards.c.audience == int(Audience.PEERS)) & (shards.c.origin == "")


class Offerer:
    """Its methods block, and are safe to call from several threads."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sealed_at = float("-inf")

    def catalog(self, asked: List) -> Catalog:
        if asked.seal and time.monotonic() - self._sealed_at > _SEAL_EVERY_SECONDS:
            self._seal_open_shards()
        # Row ids would tell how many private shards lie between, so pages go by position.
        query = (
            select(shards.c.sha256, shards.c.size)
            .where(_OURS_TO_SHARE, shards.c.sha256.is_not(None))
            .order_by(shards.c.id)
            .offset(asked.after)
            .limit(CATALOG_PAGE)
        )
        with self._store.catalog.read() as connection:
            offers = [Offer(cid_of(sha256), size) for sha256, size in connection.execute(query)]
        return Catalog(offers, asked.after + CATALOG_PAGE if len(offers) == CATALOG_PAGE else None)

    def range(self, asked: Fetch, most: int) -> bytes:
        sha256 = sha256_in(asked.cid)
        found = sha256 and self._store.shards.where(_OURS_TO_SHARE, shards.c.sha256 == sha256)
        if not found or asked.offset >= found[0].size:
            raise Refused(Code.NOT_FOUND)
        path = found[0].path(self._store.node)
        try:
            return records.read_member(path, asked.offset, min(asked.length, most))
        except FileNotFoundError as error:
            raise Refused(Code.NOT_FOUND) from error

    def _seal_open_shards(self) -> None:
        unsealed = _OURS_TO_SHARE, shards.c.sha256.is_(None)
        if not (waiting := [shard.id for shard in self._store.shards.where(*unsealed)]):
            return
        self._sealed_at = time.monotonic()
        archive.request_seal(self._store.node)
        self._store.shards.recover()
        while time.monotonic() - self._sealed_at < _SEAL_WAIT_SECONDS:
            if not self._store.shards.where(*unsealed, shards.c.id.in_(waiting)):
                return
            time.sleep(0.1)
