"""From a record in a shard to everything that the index stores. This runs in the workers."""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import NamedTuple, TypeVar

import zstandard
from msgspec import msgpack

from mycel.audience import Audience
from mycel.graph.links import PackedOutlinks, pack
from mycel.graph.outlinks import outlinks_of
from mycel.index import tags
from mycel.index.document import (
    Document,
    Zone,
    document_id,
    passage_id,
)
from mycel.index.engine import Field
from mycel.index.zones import Zones, analyse_zones
from mycel.store import records
from mycel.store.capture import Capture, Source
from mycel.store.versions import Stored
from mycel.text.directives import Directives
from mycel.text.extract import Page, Unreadable, extract
from mycel.text.fingerprint import simhash
from mycel.text.urls import host_of, site_of

T = TypeVar("T")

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


def read(jobs: Sequence[Job], on_step: Callable[[], object]) -> list[Reading | Failure]:
    """All pages take each step before any takes the next, which suits the processor's caches."""

    def each(step: Callable[..., T], *inputs: Sequence[object]) -> list[T | Failure]:
        outcomes = []
        for arguments in zip(*inputs, strict=True):
            on_step()
            outcomes.append(_attempt(step, arguments))
        return outcomes

    captures = each(_load, jobs)
    pages = each(_extract, jobs, captures)
    zones = each(analyse_zones, [job.url for job in jobs], pages)
    documents = each(_document, jobs, captures, pages, zones)
    return each(_reading, jobs, captures, pages, zones, documents)


def _attempt(step: Callable[..., T], arguments: Sequence[object]) -> T | Failure:
    for argument in arguments:
        if isinstance(argument, Failure):
            return argument
    try:
        return step(*arguments)
    except FileNotFoundError:
        return Failure("its shard is missing")
    except MemoryError:
        return Failure("reading it takes more memory than index.worker_memory")
    except (Unreadable, records.DamagedRecord) as error:
        return Failure(str(error))
    except Exception as error:  # one bad page must not stop the rest
        return Failure(f"{type(error).__name__}: {error}")


def _load(job: Job) -> Capture:
    stored = job.stored
    label = records.ShardLabel(Audience(stored.audience), Source(stored.source))
    return records.decode_member(
        records.read_member(job.shard, stored.offset, stored.length), label
    )


def _extract(job: Job, capture: Capture) -> Page:
    return extract(capture.content, job.url, capture.content_type)


def _document(job: Job, capture: Capture, page: Page, zones: Zones) -> Document:
    stored, lengths = job.stored, [len(tokens) // 4 for tokens in zones.tokens]
    symbols = sum(
        len(text) - len(text.translate(None, _SYMBOLS)) for text in zones.passages.values()
    )
    fingerprint = simhash(zones.tokens[Zone.BODY])
    return Document(
        id=job.document,
        capture_id=stored.id,
        readers=job.readers,
        url=job.url,
        site=site_of(host_of(job.url)),
        title=page.title,
        language=page.language,
        day=_date_of(capture, page).toordinal(),
        size=len(capture.content),
        simhash=fingerprint - (fingerprint >> 63 << 64),
        canonical=page.canonical if page.canonical != job.url else None,
        digest=stored.digest,
        origin=stored.origin,
        directives=stored.directives,
        method=page.method,
        symbols=symbols / (lengths[Zone.BODY] + 20),
        lengths=struct.pack("<5I", *lengths),
        tokens=b"".join(zones.tokens),
    )


def _reading(job: Job, capture: Capture, page: Page, zones: Zones, document: Document) -> Reading:
    readers = [reader for reader in Audience if job.readers >> reader & 1]
    own_tags = tags.tags_of(job.url, capture.kind, page.language, readers)
    own_tags += tags.name_tags(job.url, page.title)
    fields = zones.fields | {Field.TAGS: " ".join(own_tags + tags.link_tags(page.links))}
    followed = [] if job.stored.directives & Directives.NOFOLLOW else page.links
    return Reading(
        document,
        [(passage_id(document.id, at), _compress(text)) for at, text in zones.passages.items()],
        _compress(msgpack.encode((fields, zones.vocabulary))),
        zones.vocabulary,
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
