"""Fetch one page now, through the same gate and guard as the crawl."""

import asyncio

from mycel.errors import MycelError
from mycel.frontier.fetch.access import Access
from mycel.frontier.fetch.client import Ask, FetchError
from mycel.frontier.fetch.fetcher import Fetcher
from mycel.frontier.plan import Planner, Run
from mycel.node import Node
from mycel.store.capture import Capture
from mycel.store.catalog import Catalog
from mycel.text.urls import normalize


def fetch_once(node: Node, url: str, seconds: float = 45) -> Capture:
    """The final reply after redirects, not stored. Raises `MycelError` with the reason.

    It sends no credentials, since the URL may be a stranger's choice. It blocks and runs an event
    loop of its own, so call it from a thread or process that has none.
    """
    address = normalize(url)
    if address is None:
        raise MycelError(f"{url[:200]!r} is not a web address.")
    catalog = Catalog(node)
    try:
        return asyncio.run(asyncio.wait_for(_fetch(node, catalog, address), seconds))
    except FetchError as error:
        raise MycelError(f"{address} was not fetched: {error}.") from None
    except TimeoutError:
        raise MycelError(
            f"{address} was not fetched: its turn did not come in {seconds:g} s."
        ) from None
    finally:
        catalog.close()


async def _fetch(node: Node, catalog: Catalog, url: str) -> Capture:
    fetcher = Fetcher(Planner(node, Run()), catalog, Access(node, anonymous=True))
    try:
        fetcher.gate.open()
        return (await fetcher.follow(Ask(url))).capture
    finally:
        await fetcher.close()
