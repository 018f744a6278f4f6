"""Archives the pages that a user's own spider downloads."""

from dataclasses import replace
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from mycel.frontier.entries import Visit
from mycel.frontier.outages import is_refusal
from mycel.middlewares.handler import CAPTURE
from mycel.middlewares.session import Session
from mycel.store.capture import Capture, Note, Outcome
from mycel.text.urls import host_of


class CaptureMiddleware:
    """Sees each reply as it came, before it is decompressed, retried or redirected."""

    def __init__(self, session: Session) -> None:
        self._writer = session.writer

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Session.of(crawler))

    def process_response(self, request: Request, response: Response) -> Response:
        capture: Capture | None = request.meta.pop(CAPTURE, None)
        if capture is not None:
            failed = capture.status == 429 or capture.status >= 500
            visit = Visit(host_of(capture.url), requested=True, failed=failed)
            # A reply to a form or an API call is the spider's business, and is no page.
            if request.method == "GET" and capture.outcome is not Outcome.UNSEARCHABLE:
                visit.capture = capture
                if is_refusal(capture):
                    # Nothing here can tell that the rest of the site works.
                    visit.capture = replace(capture, note=Note.OUTAGE)
            self._writer.add(visit)
        return response
