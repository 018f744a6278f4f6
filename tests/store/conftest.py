import pytest

from mycel.node import Node


@pytest.fixture(params=["sqlite", "postgresql"])
def node(request, tmp_path, monkeypatch):
    """The store's promises hold on both catalogs."""
    if request.param == "postgresql":
        monkeypatch.setenv("MYCEL_CATALOG__URL", request.getfixturevalue("database"))
    return Node.open(tmp_path / "node")
