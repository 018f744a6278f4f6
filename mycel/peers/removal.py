"""Removing a peer, and if asked all that came from it."""

import shutil
from typing import NamedTuple

from mycel.node import Node
from mycel.peers.address import is_peer_id
from mycel.peers.inbox import Inbox
from mycel.peers.roster import Roster
from mycel.peers.verdicts import Verdicts
from mycel.store.erase import erase_peer
from mycel.store.store import Store


class Removed(NamedTuple):
    id: str
    label: str
    has_shards: bool


def remove_peer(node: Node, typed: str, *, erase: bool = False) -> Removed:
    """The whole id of a peer that was removed earlier still names its shards."""
    roster = Roster(node)
    if is_peer_id(typed) and not roster.get(typed) and Inbox(node, typed).folder.exists():
        peer_id = label = typed
    else:
        peer = roster.remove(typed)
        peer_id, label = peer.id, peer.label
    inbox = Inbox(node, peer_id)
    with inbox.lock:  # a copy in progress stops as soon as the service sees the roster
        shutil.rmtree(inbox.incoming, ignore_errors=True)
        if erase:
            with Store(node) as store:
                erase_peer(store, peer_id)
            Verdicts(node).forget(peer_id)
    return Removed(peer_id, label, inbox.folder.exists())
