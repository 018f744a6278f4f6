import pytest


@pytest.fixture
def save(tmp_path):
    def write(name, data):
        path = tmp_path / "archives" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    return write
