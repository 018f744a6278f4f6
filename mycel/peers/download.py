"""Fetches one shard in ranges, going on from what is already on disk."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import trio

from mycel.peers.channel import Channel
from mycel.peers.contact import Contact
from mycel.peers.content_id import cid_of
from mycel.peers.protocol import MAX_RANGE_BYTES, SYNC, Fetch, PeerError

_SMALLEST_RANGE = 2**15
# A query on the same connection waits behind the range in flight, so ranges are sized by time.
_RANGE_SECONDS = 0.25
_STALL_SECONDS = 30


class WrongHash(PeerError):
    def __init__(self) -> None:
        super().__init__("its bytes do not have the hash that names it")


class Downloader:
    def __init__(self, contact: Contact, before_writing: Callable[[int], None]) -> None:
        self._contact = contact
        self._before_writing = before_writing
        self._range = _SMALLEST_RANGE

    async def fetch(self, sha256: str, size: int, part: Path) -> None:
        """Complete `part` and sync it. If its hash is wrong, it is deleted."""
        resumed = await trio.Path(part).exists()
        try:
            await self._complete(sha256, size, part)
        except WrongHash:
            await trio.Path(part).unlink()
            if not resumed:
                raise
            await self.fetch(sha256, size, part)  # the fault may have been in our own half

    async def _complete(self, sha256: str, size: int, part: Path) -> None:
        with part.open("a+b") as file:
            file.seek(0)
            digest = await trio.to_thread.run_sync(hashlib.file_digest, file, "sha256")
            ranges, received = trio.open_memory_channel[bytes](1)

            async def write() -> None:
                async for data in received:
                    await trio.to_thread.run_sync(_append, file, digest.update, data)

            # The next range is on its way while a thread hashes and writes this one.
            try:
                async with trio.open_nursery() as tasks, ranges:
                    offset = file.tell()
                    tasks.start_soon(write)
                    async with (await self._contact.link()).channel(SYNC) as channel:
                        while offset < size:
                            data = await self._next(channel, cid_of(sha256), offset, size)
                            offset += len(data)
                            await ranges.send(data)
            except ExceptionGroup as group:
                raise group.exceptions[0] from None
            if digest.hexdigest() != sha256:
                raise WrongHash
            await trio.to_thread.run_sync(os.fsync, file.fileno())

    async def _next(self, channel: Channel, cid: str, offset: int, size: int) -> bytes:
        started, length = trio.current_time(), min(self._range, size - offset)
        data = b""
        with trio.move_on_after(_STALL_SECONDS):
            data = await channel.ask_data(Fetch(cid, offset, length), length)
        if not data:
            raise PeerError("it stopped sending")
        self._before_writing(len(data))
        bucket = self._contact.allowance.received
        await bucket.pace(len(data))
        speed = len(data) / max(trio.current_time() - started, 1e-4)
        fitting = min(speed, bucket.per_second or speed) * _RANGE_SECONDS
        self._range = int(max(_SMALLEST_RANGE, min(fitting, 4 * self._range, MAX_RANGE_BYTES)))
        return data


def _append(file: BinaryIO, update_hash: Callable[[bytes], None], data: bytes) -> None:
    update_hash(data)
    file.write(data)
    file.flush()
