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
from mycel.index.document import (
    Document,
    Zone,
    analyse_address,
    document_id,
    passage_id,
    passages_of,
)
from mycel.index.engine import Field
from mycel.store import records
from mycel.store.capture import Capture, Source
from mycel.store.versions import Stored
from mycel.text.analysis import GAP, analyser_for
from mycel.text.directives import Directives
from mycel.text.extract import Page, Unreadable, extract
from mycel.text.fingerprint import simhash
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
    passages: list[tuple[int, bytes]]  # of the body, by id; compressed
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
    title_text, text = page.title[:MAX_TITLE_CHARACTERS], page.text.encode(errors="replace")
    labels = [
        *analyse_address(analyser, job.url),
        analyser.analyse_labels([title_text]),
        analyser.analyse_labels(page.headings),
    ]
    body, passages, body_words = [], {}, 0
    for passage in passages_of(text):
        body.append(analyser.analyse(passage))
        passages[passage_id(job.document, body_words)] = _compress(passage)
        body_words += len(body[-1].tokens) // 4
    tokens = [*(label.tokens for label in labels), b"".join([part.tokens for part in body])]
    names, vocabulary = analyser.names_and_words(labels + body)
    fingerprint = simhash(tokens[Zone.BODY])

    readers = [reader for reader in Audience if job.readers >> reader & 1]
    page_tags = tags.tags_of(job.url, capture.kind, page.language, readers)
    prominent = [label.terms for label in labels]
    prominent[Zone.TITLE] = analyser.analyse(title_text).terms  # whole, for phrases
    fields = {
        Field.TEXT: f" {GAP} ".join([*prominent, " ".join([part.terms for part in body])]),
        Field.TITLE: prominent[Zone.TITLE],
        Field.URL: analyser.analyse(unquote(job.url.partition("://")[2])).terms,
        # The engines know nothing of zones, so address and title weigh more by being repeated.
        Field.STRONG: " ".join(prominent + prominent[: Zone.HEADINGS] * 2),
        Field.NAMES: names,
        Field.TAGS: " ".join(page_tags + tags.link_tags(page.links)),
    }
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
        simhash=fingerprint - (fingerprint >> 63 << 64),
        canonical=page.canonical if page.canonical != job.url else None,
        digest=stored.digest,
        origin=stored.origin,
        directives=stored.directives,
        method=page.method,
        symbols=(len(text) - len(text.translate(None, _SYMBOLS))) / (body_words + 20),
        lengths=struct.pack("<5I", *(len(zone) // 4 for zone in tokens)),
        tokens=b"".join(tokens),
    )
    followed = [] if stored.directives & Directives.NOFOLLOW else page.links
    return Reading(
        document,
        list(passages.items()),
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
