import random
import signal

from mycel.store.store import Store
from tests.peers.nodes import join
from tests.support import eventually, mycel, page


def bulky(name, kilobytes):
    padding = random.Random(name).randbytes(kilobytes * 1000).hex()
    return page(f"https://{name}.test/", f"<p>A {name} page.</p><!--{padding}-->")


def shards_of(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.warc.gz")}


def test_a_transfer_resumes_after_a_kill_on_either_side_and_outlives_the_sender(member):
    sender = member("sender", [bulky("marmot", 1500)])
    receiver = member("receiver", sync_interval=0.5, sync_rate="500 kB")
    join(receiver, sender, pull=True, share=True)

    def received():
        return sum(path.stat().st_size for path in receiver.node.path.glob("incoming/*/*"))

    for victim in (sender, receiver):
        before = received()
        eventually(lambda before=before: received() > before)
        victim.stop(signal.SIGKILL)
        kept = received()
        victim.start()
    eventually(lambda: "Shards copied from sender: 1" in receiver.log.read_text())
    [shard] = shards_of(sender.node.warc_dir).values()
    assert 0 < kept == len(shard) - receiver.client.health()[0].totals.received_bytes
    assert shards_of(receiver.node.warc_dir / "peers" / sender.id) == shards_of(
        sender.node.warc_dir
    )

    sender.stop()
    receiver.keep([])
    assert receiver.finds("marmot") == ["https://marmot.test/"]
    mycel(receiver.node, "peers", "remove", "sender", "--erase")
    assert (receiver.finds("marmot"), shards_of(receiver.node.warc_dir)) == ([], {})


def test_sync_needs_consent_seals_on_request_keeps_the_quota_and_respects_erasure(member):
    sender = member("sender", [bulky("huge", 300)])
    receiver = member("receiver", sync_quota="200 kB")
    sender.add(receiver)
    receiver.add(sender, pull=True)
    sender.start()
    eventually(sender.client.is_running)
    assert "--share" in mycel(receiver.node, "sync", check=False).stderr

    sender.add(receiver, share=True)
    with Store(sender.node) as still_writing:
        still_writing.add([bulky("vole", 1), bulky("shrew", 1)])
        done = mycel(receiver.node, "sync", check=False)
    assert "peers.sync_quota" in done.stderr
    assert sorted(receiver.finds("page")) == ["https://shrew.test/", "https://vole.test/"]

    mycel(receiver.node, "forget", "https://vole.test/")
    assert "0.0 MB" in mycel(receiver.node, "sync", check=False).stdout
    assert receiver.finds("page") == ["https://shrew.test/"]
    mycel(receiver.node, "check")
