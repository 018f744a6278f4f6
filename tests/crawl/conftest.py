import pytest

from tests.crawl.sites import Site


@pytest.fixture
def serve():
    started = []

    def start(*arguments, **options):
        started.append(Site(*arguments, **options))
        return started[-1]

    yield start
    for site in started:
        site.shutdown()
        site.server_close()
