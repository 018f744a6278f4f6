"""How any process asks the indexer for a rebuild. The request stays until it is carried out."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mycel.node import Node
from mycel.userfiles import stamp_of, write_atomically


def request_rebuild(node: Node, engine: str | None = None) -> None:
    node.index_dir.mkdir(exist_ok=True)
    write_atomically(_path(node), engine or "")


def requested_engine(node: Node) -> str | None:
    """None if no rebuild is asked for; "" if it is, on the engine that the settings choose."""
    try:
        return _path(node).read_text()
    except FileNotFoundError:
        return None


@contextmanager
def carrying_out(node: Node) -> Iterator[None]:
    """Clears the request if the body ends well, unless a new one came meanwhile."""
    asked = stamp_of(_path(node))
    yield
    if asked and stamp_of(_path(node)) == asked:
        _path(node).unlink()


def _path(node: Node) -> Path:
    return node.index_dir / "rebuild"
