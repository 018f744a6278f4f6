"""From a reply's bytes to a searchable page. Start reading here."""

import re

from mycel.text.documents import read_markdown, read_pdf, read_plain
from mycel.text.media import Kind, kind_of
from mycel.text.page import Link, Page, Unreadable
from mycel.text.source import Source, decode
from mycel.text.webpage import read_html

__all__ = ["Link", "Page", "Unreadable", "extract"]

MAX_TITLE = 300

# XHTML may write these empty, and an HTML parser would take the rest of the page for their text.
_EMPTY_RAW_ELEMENT = re.compile(r"<(script|style|title|textarea|iframe)\b([^<>]*+)(?<=/)>")


def extract(body: bytes, url: str, content_type: str | None) -> Page:
    """Read the reply from the normalised `url`, or raise `Unreadable`."""
    kind = kind_of(content_type, url)
    if kind is None:
        raise Unreadable(f"{content_type or 'this type of file'} is not searchable")
    if kind is Kind.PDF or body.startswith(b"%PDF-"):
        page = read_pdf(body)
    else:
        page = _read_text(kind, decode(body, url, content_type), url, content_type or "")
    page.title = page.title[:MAX_TITLE].rstrip()
    return page


def _read_text(kind: Kind, source: Source, url: str, content_type: str) -> Page:
    if kind is Kind.TEXT:
        return read_plain(source.text)
    if kind is Kind.MARKDOWN:
        return read_markdown(source.text, url)
    if "xhtml" in content_type.lower() or source.text.startswith("<?xml"):
        source = source._replace(text=_EMPTY_RAW_ELEMENT.sub(r"<\1\2></\1>", source.text))
    return read_html(source, url)
