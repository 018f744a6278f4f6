"""From a reply's bytes to a searchable page."""

from selectolax.lexbor import LexborHTMLParser

from mycel.text.fingerprint import simhash
from mycel.text.links import Resolver, is_followed
from mycel.text.media import Kind, kind_of
from mycel.text.page import Link, Page, Unreadable
from mycel.text.source import decode

__all__ = ["Link", "Page", "Unreadable", "extract"]


def extract(body: bytes, url: str, content_type: str | None) -> Page:
    """Read a page, or raise `Unreadable`."""
    if kind_of(content_type, url) in (None, Kind.PDF):
        raise Unreadable(f"{content_type} is not a searchable type")
    tree = LexborHTMLParser(decode(body, url, content_type).text)
    resolver = Resolver(url)
    links = [
        Link(target, " ".join(a.text().split()), is_followed(a.attrs.get("rel")))
        for a in tree.css("a[href]")
        if (target := resolver.elsewhere(a.attrs.get("href") or ""))
    ]
    title = tree.css_first("title")
    name = " ".join(title.text().split()) if title else ""
    tree.strip_tags(["script", "style", "nav", "head"])
    headings = [" ".join(h.text().split()) for h in tree.css("h1,h2,h3,h4,dt")]
    text = " ".join(tree.text().split())
    return Page(name, text, headings, list(dict.fromkeys(links)), "en", simhash(text))
