import pytest

from tests.crawl.conftest import serve  # noqa: F401
from tests.crawl.sites import html


@pytest.fixture
def site(serve):  # noqa: F811
    text = "The walrus keeps an advisory lock."
    return serve({"/": html("/a", text="Front page"), "/a": html(text=text)})
