"""Reading and writing the files that the operator may also edit."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from mycel.errors import MycelError

MAX_FILE_BYTES = 100 * 2**20

T = TypeVar("T")


def read_text(path: Path) -> str:
    """The file's text without a byte order mark, every line ending in a plain newline."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise MycelError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB. Split it.")
        text = data.decode(json.detect_encoding(data))
    except OSError as error:
        raise MycelError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise MycelError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def entries(text: str) -> Iterator[tuple[int, str]]:
    """The numbered lines of a list, without blank lines and `#` comments."""
    for number, line in enumerate(text.split("\n"), 1):
        entry = " ".join(line.split()).partition(" #")[0]
        if entry and not entry.startswith("#"):
            yield number, entry


def write_atomically(path: Path, text: str) -> None:
    """Readers, and the next start after a crash, see the old text or the new. Mode is 0600."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".new-") as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make new and renamed entries survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def stamp_of(path: Path) -> tuple[int, ...]:
    """A value that changes whenever the file does; empty if there is no file."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ()
    return status.st_mtime_ns, status.st_size, status.st_ino


class Watched(Generic[T]):
    """A parsed file, read again when it changes. A missing file is parsed as empty text."""

    def __init__(self, path: Path, parse: Callable[[str], T]) -> None:
        self.path = path
        self._parse = parse
        self._loaded: tuple[tuple[int, ...], T] | None = None

    def get(self) -> T:
        stamp, loaded = stamp_of(self.path), self._loaded
        if loaded is None or loaded[0] != stamp:
            loaded = self._loaded = stamp, self._parse(read_text(self.path) if stamp else "")
        return loaded[1]
