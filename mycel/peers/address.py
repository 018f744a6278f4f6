"""Peer ids, and the multiaddresses that people send each other."""

import re
from typing import NamedTuple

import base58

from mycel.config.peers import DEFAULT_PORT, Endpoint
from mycel.errors import MycelError

# A libp2p peer id is an identity multihash of a protobuf that holds the Ed25519 public key.
_ID_PREFIX = bytes.fromhex("002408011220")
_ID = re.compile(r"[1-9A-HJ-NP-Za-km-z]{52}")
_ADDRESS = re.compile(r"(?:(.*)/p2p/)?([^/]*)/?", re.IGNORECASE)
_PASTED_WITH = " \t\r\n\ufeff\u200b\u00a0\"'`<>\u201c\u201d.,"
_MAX_LENGTH = 400


def peer_id_of(public_key: bytes) -> str:
    return base58.b58encode(_ID_PREFIX + public_key).decode()


def is_peer_id(text: str) -> bool:
    return bool(_ID.fullmatch(text)) and base58.b58decode(text)[:-32] == _ID_PREFIX


class Address(NamedTuple):
    peer_id: str
    endpoint: Endpoint | None = None  # None for a node that only dials out

    @classmethod
    def parse(cls, text: str) -> "Address":
        parts = _ADDRESS.fullmatch(text.strip(_PASTED_WITH)) if len(text) <= _MAX_LENGTH else None
        if not parts or not is_peer_id(parts[2]):
            raise MycelError(
                f"{text[:120]!r} does not end in a whole peer id. Paste all that `mycel id` prints "
                f"on the other node, such as /ip4/192.0.2.7/tcp/{DEFAULT_PORT}/p2p/12D3KooW..."
            )
        try:
            endpoint = Endpoint.parse(parts[1]) if parts[1] else None
        except ValueError as error:
            raise MycelError(f"The peer's address is unusable: {error}.") from error
        if endpoint and endpoint.is_wildcard:
            raise MycelError(f"{endpoint} names no machine. Put in the peer's IP address or name.")
        return cls(parts[2], endpoint)

    def __str__(self) -> str:
        return f"{self.endpoint or ''}/p2p/{self.peer_id}"
