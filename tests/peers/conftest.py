import pytest

from tests.peers.nodes import Members


@pytest.fixture
def member(tmp_path):
    with Members(tmp_path) as members:
        yield members


@pytest.fixture(scope="module")
def lasting_member(tmp_path_factory):
    with Members(tmp_path_factory.mktemp("nodes")) as members:
        yield members
