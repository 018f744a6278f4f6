"""Builders that tests of every area share."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

from benchmarks.harness import eventually as eventually
from mycel.audience import Audience
from mycel.node import Node
from mycel.store.capture import Capture, Source

MYCEL = [sys.executable, "-m", "mycel"]


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def page(url, body="", *, title="", head="", lang="en", **fields):
    """A capture of an HTML page; `fields` are those of `Capture`."""
    html = (
        f'<html lang="{lang}"><head><title>{title}</title>{head}</head><body>{body}</body></html>'
    )
    defaults = {
        "date": day(0),
        "status": 200,
        "headers": [("Content-Type", "text/html; charset=utf-8")],
        "body": html.encode(),
        "audience": Audience.PEERS,
        "source": Source.CRAWL,
    }
    return Capture(url=url, **defaults | fields)


def configured(folder, toml):
    """The node in `folder`, with these settings."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mycel.toml").write_text(toml)
    return Node.open(folder)


def mycel(node, *arguments, check=True, **options):
    """Run the real command on a node."""
    command = [*MYCEL, "--data", str(node.path), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180, **options)
    assert not check or done.returncode == 0, done.stderr
    return done
