"""A shard's name between peers: the CIDv1 of its bytes, in base32."""

import base64
import re

_RAW_SHA256 = bytes.fromhex("01551220")  # version 1, the raw codec, SHA-256, 32 bytes
_CID = re.compile(r"bafkrei[a-h][a-z2-7]{50}[aeimquy4]")


def cid_of(sha256: str) -> str:
    return "b" + base64.b32encode(_RAW_SHA256 + bytes.fromhex(sha256)).decode().rstrip("=").lower()


def sha256_in(cid: str) -> str | None:
    """The hash in hex, or None if this is no such CID. Only the hash ever names a file."""
    if not _CID.fullmatch(cid):
        return None
    return base64.b32decode(cid[1:].upper() + "======").removeprefix(_RAW_SHA256).hex()
