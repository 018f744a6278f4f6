"""What the index keeps of a page, so that no search has to analyse it again."""

from enum import IntEnum
from typing import NamedTuple
from urllib.parse import unquote

from mycel.index.tags import host_labels
from mycel.text.analysis import Analysed, Analyser
from mycel.text.places import path_of
from mycel.text.urls import host_of

# A body is stored in passages of this many chunks, so that a snippet reads only its own.
PASSAGE_CHUNKS = 600
MAX_PASSAGES = 2**16

_PAGE_EXTENSIONS = (".html", ".htm", ".xhtml", ".shtml", ".php", ".asp", ".aspx", ".jsp")


class Zone(IntEnum):
    """Where a word occurs, in the order of a document's tokens."""

    SITE = 0
    PATH = 1
    TITLE = 2
    HEADINGS = 3
    BODY = 4
    LINKS = 5


class Document(NamedTuple):
    """A row of the `documents` table. A page has one for each capture that some reader sees."""

    id: int
    capture_id: int
    readers: int  # a bit for each audience that sees this capture
    url: str
    site: str
    title: str
    language: str
    day: int
    size: int
    simhash: int  # signed, as SQLite stores it
    canonical: str | None
    digest: str
    origin: str
    directives: int
    method: str
    symbols: float  # brackets, equals signs and the like, per word of the body
    lengths: bytes  # tokens in each zone before LINKS, as 32-bit numbers
    tokens: bytes


def document_id(page_id: int, audience: int) -> int:
    return page_id * 4 + audience


def passage_id(document: int, chunk: int) -> int:
    """The row that holds a chunk of the document's body."""
    return document * MAX_PASSAGES + chunk // PASSAGE_CHUNKS


def page_id_of(document: int) -> int:
    return document // 4


def audience_of(document: int) -> int:
    return document % 4


def analyse_address(analyser: Analyser, url: str) -> tuple[Analysed, Analysed]:
    """The SITE and PATH zones."""
    labels = [_readable(label) for label in host_labels(host_of(url))]
    path = unquote(path_of(url))
    if path.endswith(_PAGE_EXTENSIONS):
        path = path.rpartition(".")[0].removesuffix("/index")
    return analyser.analyse(labels), analyser.analyse_each(path.strip("/").split("/"))


def _readable(label: str) -> str:
    return label[4:].encode().decode("punycode", "ignore") if label.startswith("xn--") else label
