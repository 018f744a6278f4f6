"""Peers and their health."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from mycel.peers.client import require_libp2p
from mycel.peers.control import State
from mycel.peers.identity import own_address
from mycel.peers.verdicts import Verdict
from webapp.backend import backend
from webapp.console.forms import done, field

blueprint = Blueprint("peers", __name__, url_prefix="/peers")


@blueprint.get("")
def page() -> str:
    held = backend()
    return render_template(
        "console/peers.html",
        address=own_address(held.node),
        peers=held.roster.peers(),
        health={seen.id: seen for seen in held.peers.health()},
    )


@blueprint.post("/add")
def add() -> ResponseReturnValue:
    require_libp2p()
    pull, share = bool(field("pull")), bool(field("share"))
    peer = backend().roster.add(field("address"), field("name"), pull=pull, share=share)
    return done(f"Added {peer.label}. They must add this node’s address too.")


@blueprint.post("/mute")
def mute() -> ResponseReturnValue:
    return done(f"Muted {backend().roster.mute(field('peer')).label}.")


@blueprint.post("/unmute")
def unmute() -> ResponseReturnValue:
    return done(f"Unmuted {backend().roster.mute(field('peer'), muted=False).label}.")


@blueprint.post("/remove")
def remove() -> ResponseReturnValue:
    from mycel.peers.removal import remove_peer

    peer = backend().roster.find(field("peer"))
    if not field("confirmed"):
        return render_template("console/remove_peer.html", peer=peer)
    removed = remove_peer(backend().node, peer.id, erase=bool(field("erase")))
    kept = " The pages copied from it stay." if removed.has_shards else ""
    return done(f"Removed {removed.label}.{kept}")


@blueprint.post("/check")
def check() -> ResponseReturnValue:
    found = backend().peers.health(probe=True)
    if silent := [seen.name for seen in found if seen.state is not State.CONNECTED]:
        return done(f"No answer from {', '.join(silent)}.", kind="bad")
    return done("Every peer answers.")


@blueprint.post("/verify")
def verify() -> ResponseReturnValue:
    [checked] = backend().peers.verify([field("claim")], live=True)
    return done(checked.detail, kind="good" if checked.verdict is Verdict.LIVE else "bad")
