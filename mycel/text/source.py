"""A reply's body as characters."""

from typing import NamedTuple

from w3lib.encoding import html_to_unicode


class Source(NamedTuple):
    encoding: str
    text: str


def decode(body: bytes, url: str, content_type: str | None) -> Source:
    """Decode as a browser does: by BOM, then header, then meta tag, then the bytes."""
    return Source(*html_to_unicode(content_type, body, url=url))
