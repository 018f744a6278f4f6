"""Three network namespaces with no route out: a reachable hub, and two that take no connections."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.peers.nodes import join
from tests.support import eventually, page

FIREWALL = """
table inet wall {
    chain input {
        type filter hook input priority 0; policy drop;
        ct state established,related accept
    }
}
"""
KNOCK = "import socket, sys; socket.create_connection((sys.argv[1], 4747), 0.5)"


def run(prefix, command, **options):
    return subprocess.run([*prefix, *command.split()], check=True, text=True, **options)


def new_namespace(stack):
    """The id of the process that holds it, and the start of a command that runs in it."""
    command = ["unshare", "--net", "sh", "-c", "echo ready; exec cat"]
    holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if not stack.enter_context(holder).stdout.readline():
        pytest.skip("this system does not allow network namespaces")
    return holder.pid, ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


@pytest.fixture
def places():
    if os.geteuid() or not all(map(shutil.which, ["unshare", "nsenter", "ip", "nft"])):
        pytest.skip("network namespaces need root, util-linux, iproute2 and nftables")
    with ExitStack() as stack:
        (_, hub), *walled = (new_namespace(stack) for _ in range(3))
        run(hub, "ip link set lo up")
        run(hub, "ip address add 203.0.113.100/32 dev lo")
        run(hub, "tee /proc/sys/net/ipv4/ip_forward", input="1", capture_output=True)
        for number, (pid, place) in enumerate(walled):
            run(hub, f"ip link add to{number} type veth peer name out netns {pid}")
            run(hub, f"ip address add 203.0.113.{4 * number + 1}/30 dev to{number}")
            run(hub, f"ip link set to{number} up")
            run(place, f"ip address add 203.0.113.{4 * number + 2}/30 dev out")
            run(place, "ip link set out up")
            run(place, f"ip route add default via 203.0.113.{4 * number + 1}")
            run(place, "nft -f -", input=FIREWALL)
        yield [hub, *(place for _, place in walled)]


def test_walled_nodes_answer_the_hub_and_each_other_through_it(places, member):
    hosts = {"hub": "203.0.113.100", "east": "203.0.113.2", "west": "203.0.113.6"}
    hub, east, west = (
        member(
            name,
            [page(f"https://{name}.test/", f"<p>A lynx of the {name}.</p>")],
            prefix=place,
            listen=f"{host}:4747",
            relay=name == "hub",
        )
        for (name, host), place in zip(hosts.items(), places, strict=True)
    )
    east.add(west, pull=True)
    west.add(east, share=True)
    join(hub, east, west)
    knock = [*hub.prefix, sys.executable, "-c", KNOCK, hosts["east"]]
    assert b"timed out" in subprocess.run(knock, capture_output=True).stderr
    assert {result.source for result in hub.search("lynx").results} == {"local", "east", "west"}

    east.wait_for(west)
    [relayed] = eventually(lambda: east.search("lynx site:west.test").results)
    assert "relay" in east.client.health()[0].detail
    assert east.client.verify([relayed.claim])[0].verdict == "proved"
    assert [synced.shards for synced in east.client.sync([west.id])] == [1]
    assert [result.source for result in west.search("lynx site:east.test").results] == ["east"]
