import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from benchmarks.harness import answers, free_port
from benchmarks.nodes import up
from mycel.peers.identity import own_address
from mycel.peers.roster import Roster
from mycel.services.child import Child
from tests.support import configured, eventually, mycel


def descendants(running):
    return psutil.Process(running.process.pid).children(recursive=True)


def all_ended(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def test_up_makes_a_site_searchable_and_outlives_each_of_its_services(node, site):
    with up(node, "up", site.url, env={"MYCEL_CRAWL__DELAY": "0"}) as running:
        assert f"pages under {site.host}/" in running.output
        assert eventually(lambda: running.finds("walrus")) == [f"{site.url}/a"]
        assert mycel(node, "token").stdout.strip() in running.output
        assert "already up" in mycel(node, "up", "--port", free_port(), check=False).stderr

        before, workers = running.services(), descendants(running)
        assert set(before) == {"web", "indexer", "crawler"}
        for pid in before.values():
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: len(set(running.services().values()) - set(before.values())) == 3)
        eventually(lambda: all_ended(workers) and answers(f"{running.url}/healthz"))
        site.pages["/new/"] = "<title>New</title>A narwhal."
        mycel(node, "seed", "add", f"{site.url}/new/")
        assert eventually(lambda: running.finds("narwhal")) == [f"{site.url}/new/"]

        status = json.loads(mycel(node, "status", "--json").stdout)
        counts = [status[key] for key in ("pages_stored", "pages_indexed", "engine")]
        assert counts == [3, 3, "whoosh"]
        processes = descendants(running)
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(60) == 0
        eventually(lambda: all_ended(processes))
    assert "Traceback" not in running.output and "did not stop" not in running.output
    assert not list(node.warc_dir.glob("*.open"))
    assert "none running" in mycel(node, "status").stdout


def test_the_peer_port_is_open_only_while_there_are_peers(tmp_path):
    port = free_port()
    node = configured(tmp_path / "ours", f'peers.listen = "127.0.0.1:{port}"')
    friend = configured(tmp_path / "theirs", f'peers.listen = "127.0.0.1:{free_port()}"')

    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with up(node, "serve") as running:
        assert not is_open() and "crawler" not in running.services()
        Roster(node).add(str(own_address(friend)), "friend")
        eventually(is_open)
        Roster(node).remove("friend")
        eventually(lambda: "peers" not in running.services())
        assert not is_open()
    assert running.process.returncode == 0


def test_a_replica_takes_over_from_one_that_is_killed(node, site):
    with up(node, "serve") as first, up(node, "serve") as second:
        processes = descendants(first)
        first.process.kill()
        eventually(lambda: all_ended(processes))
        mycel(node, "crawl", site.url, "--delay", 0)
        assert eventually(lambda: second.finds("walrus")) == [f"{site.url}/a"]


def test_a_busy_port_is_named_and_no_seed_is_added(node):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = mycel(node, "up", f"http://127.0.0.1:{port}/", "--port", port, check=False)
    assert done.returncode == 1
    assert f"port {port}" in done.stderr and "--port" in done.stderr
    assert not mycel(node, "seed", "list").stdout


def test_a_service_that_keeps_failing_is_retried_ever_more_slowly(caplog):
    child = Child("failing", [sys.executable, "-c", "raise SystemExit(3)"])
    eventually(lambda: child.steer(wanted=True) or child.failures == 3)
    pauses = [record.args[-1] for record in caplog.records]
    assert pauses == [0.25, 0.5, 1]
    assert "exit code 3" in caplog.text


@pytest.mark.parametrize("style", ["text", "json"])
def test_a_page_cannot_forge_log_entries_or_command_the_terminal(style):
    program = (
        "import logging; from mycel.cli.logs import set_up_logging;"
        "from mycel.config.log import LogConfig;"
        f"set_up_logging(LogConfig(format={style!r}));"
        "logging.getLogger('mycel.x').info('%s', 'a\\x1b[2J\\x9b\\nforged');"
        "logging.getLogger('library').info('chatter')"
    )
    log = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "forged" in log and "chatter" not in log
    assert not any(danger in log for danger in ("\x1b", "\x9b", "\nforged"))
    if style == "json":
        assert json.loads(log)["message"] == "a\x1b[2J\x9b\nforged"
