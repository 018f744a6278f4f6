"""Each test here tries a row of docs/limits.md, under a cap on memory and time."""

import resource
import signal

import psutil
import pytest

from tests.crawl.conftest import serve as serve
from tests.peers.conftest import member as member
from tests.search.conftest import shelf as shelf
from tests.web.conftest import client_of as client_of

MORE_BYTES = 2**30
SECONDS = 240


@pytest.fixture(autouse=True)
def capped():
    """The processes that a test starts inherit the cap on memory."""

    def give_up(*_):
        pytest.fail(f"It took more than {SECONDS} s.")

    before, handler = resource.getrlimit(resource.RLIMIT_DATA), signal.getsignal(signal.SIGALRM)
    in_use = psutil.Process().memory_info().data
    resource.setrlimit(resource.RLIMIT_DATA, (in_use + MORE_BYTES, before[1]))
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, handler)
    resource.setrlimit(resource.RLIMIT_DATA, before)
