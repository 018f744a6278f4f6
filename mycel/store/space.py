"""Whether the node has room to store more."""

import errno
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from mycel.errors import StorageFull
from mycel.node import Node

_MEASURE_EVERY_SECONDS = 5


def is_disk_full(error: Exception) -> bool:
    """For an error of the system or of SQLite, which calls a log that cannot grow an I/O error."""
    name = getattr(getattr(error, "orig", None), "sqlite_errorname", "")
    number = getattr(error, "errno", None)
    return name in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE") or number in (errno.ENOSPC, errno.EDQUOT)


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total


class Space:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._used = 0
        self._measured = float("-inf")

    def claim(self, size: int = 0) -> None:
        """Count `size` more bytes as used, or raise `StorageFull`."""
        limits = self._node.config.storage
        if shutil.disk_usage(self._node.warc_dir).free - size < limits.keep_free:
            raise StorageFull(
                f"The disk that holds {self._node.path} has less than "
                f"{limits.keep_free.human_readable(decimal=True)} free. "
                "Free some space, or run `mycel prune`."
            )
        if not limits.quota:
            return
        if time.monotonic() - self._measured > _MEASURE_EVERY_SECONDS:
            self._used, self._measured = folder_bytes(self._node.path), time.monotonic()
        if self._used + size > limits.quota:
            raise StorageFull(
                f"The node has reached its disk quota of {limits.quota.human_readable(decimal=True)}. "
                "Raise storage.quota, or run `mycel prune`."
            )
        self._used += size
