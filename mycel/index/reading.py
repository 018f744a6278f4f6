"""From a record in a shard to everything that the index stores. This runs in the workers."""

import struct
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import unquote

import zstandard
from msgspec import msgpack

from mycel.audience import Audience
from mycel.graph.links import PackedOutlinks, pack
from mycel.graph.outlinks import outlinks_of
from mycel.index import tags
from mycel.index.document import PASSAGE_CHUNKS, Document, analyse_address, document_id
from mycel.index.engine import Field
from mycel.store import records
from mycel.store.capture import Capture, Source
from mycel.store.versions import Stored
from mycel.text.analysis import GAP, analyser_for
from mycel.text.directives import Directives
from mycel.text.extract import Page, Unreadable, extract
from mycel.text.urls import host_of, site_of

MAX_TITLE_CHARACTERS = 300
_SYMBOLS = b"=(){}[];_<>"
_compress = zstandard.ZstdCompressor(level=1).compress
_EARLIEST = datetime(1800, 1, 1, tzinfo=UTC)


class Job(NamedTuple):
    url: str
    stored: Stored
    readers: int
    shard: str  # the file's path

    @property
    def document(self) -> int:
        return document_id(self.stored.page_id, self.stored.audience)


class Reading(NamedTuple):
    document: Document
    passages: list[bytes]  # the body's chunks, parted by single spaces; compressed
    terms: bytes  # the engine's fields without link texts, then the vocabulary; compressed
    vocabulary: str
    outlinks: PackedOutlinks


class Failure(NamedTuple):
    reason: str


def read(job: Job) -> Reading | Failure:
    stored = job.stored
    try:
        member = records.read_member(job.shard, stored.offset, stored.length)
        label = records.ShardLabel(Audience(stored.audience), Source(stored.source))
        capture = records.decode_member(member, label)
        return describe(job, capture, extract(capture.content, job.url, capture.content_type))
    except FileNotFoundError:
        return Failure("its shard is missing")
    except MemoryError:
        return Failure("reading it takes more memory than index.worker_memory")
    except (Unreadable, records.DamagedRecord) as error:
        return Failure(str(error))
    except Exception as error:  # one bad page must not stop the rest
        return Failure(f"{type(error).__name__}: {error}")


def describe(job: Job, capture: Capture, page: Page) -> Reading:
    analyser, stored = analyser_for(page.language), job.stored
    chunks, title_text = page.text.split(), page.title[:MAX_TITLE_CHARACTERS]
    site, path = analyse_address(analyser, job.url)
    title, body = analyser.analyse(title_text.split()), analyser.analyse(chunks)
    headings = analyser.analyse_each(page.headings)
    zones = (site, path, title, headings, body)
    tokens = [zone.tokens for zone in zones]

    readers = [reader for reader in Audience if job.readers >> reader & 1]
    page_tags = tags.tags_of(job.url, capture.kind, page.language, readers)
    address = analyser.analyse(unquote(job.url.partition("://")[2]).split())
    prominent = [zone.terms for zone in zones[:-1]]
    fields = {
        Field.TEXT: f" {GAP} ".join([*prominent, body.terms]),
        Field.TITLE: title.terms,
        Field.URL: address.terms,
        # The engines know nothing of zones, so address and title weigh more by being repeated.
        Field.STRONG: " ".join(prominent + prominent[:-1] * 2),
        Field.NAMES: " ".join(zone.names for zone in zones),
        Field.TAGS: " ".join(page_tags + tags.link_tags(page.links)),
    }
    vocabulary = " ".join(set().union(*(zone.vocabulary for zone in zones)))
    passages = [
        " ".join(chunks[start : start + PASSAGE_CHUNKS]).encode(errors="replace")
        for start in range(0, len(chunks), PASSAGE_CHUNKS)
    ]
    symbols = sum(len(text) - len(text.translate(None, _SYMBOLS)) for text in passages)
    document = Document(
        id=job.document,
        capture_id=stored.id,
        readers=job.readers,
        url=job.url,
        site=site_of(host_of(job.url)),
        title=title_text,
        language=page.language,
        day=_date_of(capture, page).toordinal(),
        size=len(capture.content),
        simhash=page.simhash - (page.simhash >> 63 << 64),
        canonical=page.canonical if page.canonical != job.url else None,
        digest=stored.digest,
        origin=stored.origin,
        directives=stored.directives,
        method=page.method,
        symbols=symbols / (len(tokens[-1]) / 4 + 20),
        lengths=struct.pack("<5I", *(len(zone) // 4 for zone in tokens)),
        tokens=b"".join(tokens),
    )
    followed = [] if stored.directives & Directives.NOFOLLOW else page.links
    return Reading(
        document,
        [_compress(text) for text in passages],
        _compress(msgpack.encode((fields, vocabulary))),
        vocabulary,
        pack(job.url, outlinks_of(job.url, followed)),
    )


def _date_of(capture: Capture, page: Page) -> datetime:
    """When the page says it was published, else when it was changed, else when it was fetched."""
    claimed = [page.published]
    if modified := capture.header("last-modified"):
        with suppress(ValueError, OverflowError):
            claimed.append(parsedate_to_datetime(modified).replace(tzinfo=UTC))
    return next(
        (date for date in claimed if date and _EARLIEST < date <= capture.date), capture.date
    )
