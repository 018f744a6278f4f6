"""What extraction gives."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple


class Unreadable(Exception):
    """The content cannot be turned into text; the message says why."""


class Link(NamedTuple):
    url: str
    text: str = ""
    follow: bool = True
    """False for `nofollow`, `ugc` and `sponsored`."""


@dataclass(slots=True)
class Page:
    title: str
    text: str
    """The main text: one newline between blocks, one space between words."""
    headings: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    """One for each distinct target and text. None leads to the page itself."""
    language: str = ""
    """ISO 639-1, or empty when unknown."""
    canonical: str | None = None
    published: datetime | None = None
    """In UTC."""
    method: str = "rules"
    """How the text was found: rules, trafilatura (whenever it was asked), plain or pdf."""
