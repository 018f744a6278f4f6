"""This node's key, and the address that a friend adds."""

import ipaddress
import secrets
import socket

from mycel.config.peers import Endpoint
from mycel.errors import MycelError
from mycel.node import Node
from mycel.peers.address import Address, peer_id_of
from mycel.userfiles import read_text, write_atomically

_SEED_BYTES = 32
_VIRTUAL_INTERFACES = ("docker", "br-", "veth", "virbr", "vmnet", "cni")


def secret_seed(node: Node) -> bytes:
    """The Ed25519 private key, made on first use."""
    path = node.path / "peer.key"
    if not path.exists():
        with node.lock("peer-key"):
            if not path.exists():
                write_atomically(path, secrets.token_hex(_SEED_BYTES) + "\n")
    try:
        seed = bytes.fromhex(read_text(path))
    except ValueError:
        seed = b""
    if len(seed) != _SEED_BYTES:
        raise MycelError(
            f"{path} is damaged. Restore it, or delete it and send your peers the new `mycel id`."
        )
    return seed


def own_id(node: Node) -> str:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.from_private_bytes(secret_seed(node))
    return peer_id_of(key.public_key().public_bytes_raw())


def own_address(node: Node) -> Address:
    """What `mycel id` prints."""
    stated = node.config.peers.announce or node.config.peers.listen
    endpoint = Endpoint.parse(stated) if stated else None
    if endpoint and endpoint.is_wildcard:
        endpoint = endpoint._replace(host=_likeliest_host())
    return Address(own_id(node), endpoint)


def _likeliest_host() -> str:
    """This machine's most widely reachable IPv4 address, found without asking anyone."""
    import psutil

    found = [
        ipaddress.IPv4Address(entry.address)
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == socket.AF_INET and not name.startswith(_VIRTUAL_INTERFACES)
    ]
    usable = [address for address in found if not address.is_link_local]
    return str(max(usable, key=lambda a: (a.is_global, not a.is_loopback), default="127.0.0.1"))
