"""Which of a URL's captures each reader sees. The order in which they arrived does not matter."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from mycel.audience import Audience
from mycel.store.capture import Outcome, Source

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_IMPORTED = (Source.IMPORT, Source.COMMONCRAWL)


class Stored(NamedTuple):
    """A row of the `captures` table. The enumerated columns hold their integer values."""

    id: int
    page_id: int
    date: int
    digest: str
    status: int
    outcome: int
    audience: int
    source: int
    origin: str
    shard_id: int
    offset: int
    length: int
    directives: int
    location: str | None

    @property
    def moment(self) -> datetime:
        return _EPOCH + self.date * _MICROSECOND


def microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def newest_per_slot(history: Sequence[Stored]) -> list[Stored]:
    """The deciding capture for each audience and origin, oldest first.

    A revisit stands for the record that it repeats, with the revisit's date.
    """
    # Importing a capture again under another audience replaces it.
    last_import = {(c.date, c.digest): c.id for c in sorted(history) if c.source == Source.IMPORT}
    originals = {
        (c.digest, c.audience, c.origin): c
        for c in sorted(history, key=_age)
        if c.outcome == Outcome.CONTENT
    }
    newest: dict[tuple[int, str], Stored] = {}
    for capture in sorted(history, key=_age):
        slot = capture.audience, capture.origin
        if (
            capture.source == Source.IMPORT
            and capture.id != last_import[capture.date, capture.digest]
        ):
            continue
        if capture.outcome == Outcome.CONTENT:
            newest[slot] = capture
        elif capture.outcome == Outcome.UNCHANGED:
            if original := originals.get((capture.digest, *slot)):
                newest[slot] = original._replace(date=capture.date)
        elif capture.outcome > Outcome.NEUTRAL:
            has_content = any(key[1:] == slot for key in originals)
            if capture.source not in _IMPORTED or not has_content:
                newest[slot] = capture
    return sorted(newest.values(), key=_age)


def visible(history: Sequence[Stored]) -> dict[Audience, Stored]:
    """The capture that each reader sees. A reader who sees none is left out."""
    deciding = newest_per_slot(history)
    crawled = [c for c in deciding if c.source == Source.CRAWL and c.audience != Audience.OWNER]
    live = [c for c in deciding if c.outcome == Outcome.CONTENT and not _withdrawn(c, crawled)]
    live.sort(key=lambda capture: not capture.origin)  # stable: our own last, and so preferred
    return {
        reader: capture
        for capture in live
        for reader in Audience
        # What a peer shared with us is not ours to pass on.
        if capture.audience <= reader and not (capture.origin and reader is Audience.PEERS)
    }


def _withdrawn(capture: Stored, crawled: Iterable[Stored]) -> bool:
    """Whether our crawler has since found the page gone, or meant for fewer readers.

    An anonymous fetch says nothing about what the owner saw while signed in.
    """
    return capture.audience != Audience.OWNER and any(
        later.date > capture.date
        and (later.outcome != Outcome.CONTENT or later.audience > capture.audience)
        for later in crawled
    )


def _age(capture: Stored) -> tuple[int, str]:
    return capture.date, capture.digest
