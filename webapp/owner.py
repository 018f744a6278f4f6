"""The owner is whoever has the node's token. Light to import: it needs no Flask."""

import hashlib
import hmac
import secrets
from typing import NamedTuple

from mycel.node import Node
from mycel.userfiles import Watched, write_atomically


class Keys(NamedTuple):
    """The token and what is derived from it, so that rotating it signs every browser out."""

    token: str
    cookie_name: str  # cookies ignore ports, so two nodes on one machine need different names
    cookie: str
    csrf: str

    @classmethod
    def of(cls, text: str) -> "Keys":
        token = text.strip()

        def derive(purpose: str) -> str:
            digest = hmac.new(token.encode(), purpose.encode(), hashlib.sha256).hexdigest()
            return digest if token else ""

        return cls(token, f"mycel-{derive('name')[:8]}", derive("cookie"), derive("csrf"))


class Owner:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._file = Watched(node.path / "token", Keys.of)

    @property
    def keys(self) -> Keys:
        """Made on first use."""
        if not (keys := self._file.get()).token:
            with self._node.lock("token"):
                if not self._file.get().token:
                    self.rotate()
            return self._file.get()
        return keys

    def rotate(self) -> None:
        write_atomically(self._file.path, secrets.token_urlsafe(32) + "\n")


def matches(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode())


def address(node: Node, port: int | None = None) -> str:
    """Where the search page is, without a final slash.

    Without a port, it is the one that the node last listened on, else `web.port`.
    """
    web = node.config.web
    host = f"[{web.local_host}]" if ":" in web.bind else web.local_host
    return web.url or f"http://{host}:{port or _last_port(node).get() or web.port}"


def sign_in_link(node: Node, port: int | None = None) -> str:
    return f"{address(node, port)}/signin?token={Owner(node).keys.token}"


def remember_port(node: Node, port: int) -> None:
    write_atomically(_last_port(node).path, str(port))


def _last_port(node: Node) -> Watched[str]:
    return Watched(node.lock_dir / "web.port", str.strip)
