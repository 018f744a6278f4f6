"""Pages that the owner read, as the browser extension sends them."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from mycel.audience import Audience
from mycel.errors import MycelError
from mycel.frontier.planting import suggest
from mycel.search.visits import Visits
from mycel.store.capture import Capture, Source
from mycel.store.store import Store
from mycel.text.urls import normalize

RECENT_COPY = timedelta(days=30)

_HEADERS = [("Content-Type", "text/html; charset=utf-8")]
_PERSONAL_PARTS = re.compile(r"[?;]|://[^/]*@")  # a query, a session, a user name
_EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)


class NotKept(MycelError):
    """The page will never be taken, so there is no use in sending it again."""


class Reading(Struct):
    url: str
    html: str
    seen: Annotated[datetime, Meta(tz=True)]
    visit: bool = True  # false for a fuller rendering of a visit that was already sent
    contribute: bool = False


def keep_reading(store: Store, reading: Reading) -> bool:
    """Store the page for the owner alone and count the visit. False if it was not new."""
    url = normalize(reading.url)
    if url is None:
        raise NotKept("That is not a web address.")
    if store.exclusions.excludes(url):
        raise NotKept("That page is blocked or forgotten.")
    # A browser whose clock runs ahead must not hide every later version of the page.
    seen = min(max(reading.seen, _EARLIEST), datetime.now(UTC)).astimezone(UTC)
    capture = Capture(
        url, seen, 200, _HEADERS.copy(), reading.html.encode(), Audience.OWNER, Source.EXTENSION
    )
    current = store.current(url, Audience.OWNER)
    is_new = current is None or current.digest != capture.digest
    if is_new and (skipped := store.add([capture]).skipped):
        raise NotKept(f"That page is {next(iter(skipped))}.")
    if reading.visit:
        Visits(store.node).record(url)
    # The address as visited: normalising may have hidden a session parameter.
    if reading.contribute and not _PERSONAL_PARTS.search(reading.url):
        _contribute(store, url)
    return is_new


def _contribute(store: Store, url: str) -> None:
    """Only the address goes to the crawler, which fetches it like any other."""
    shared = store.current(url, Audience.VISITORS)
    if shared is None or shared.moment < datetime.now(UTC) - RECENT_COPY:
        suggest(store, url)
