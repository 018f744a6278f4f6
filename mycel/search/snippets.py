"""The passage of a page that shows best why it matched."""

import re
from itertools import islice

import numpy as np

from mycel.index.document import Zone
from mycel.index.snapshot import Snapshot
from mycel.search.window import Hit
from mycel.text.analysis import STARTS_CHUNK, spaced
from mycel.text.words import iter_words

SNIPPET_CHARACTERS = 240
_PASSAGE_WORDS = 22
_LEAD_CHARACTERS = 60
_MAX_OCCURRENCES = 1000
_SENTENCE_END = re.compile(r"[.!?:] (?=[^a-z])|[。！？]")


def snippet(hit: Hit, snapshot: Snapshot) -> str:
    evidence = hit.window.evidence
    first, last = evidence.starts[hit.row, Zone.BODY :].tolist()
    best = _best_passage(hit, first, last)
    skipped, text = snapshot.passages(hit.document, best - first, 1)
    if not text:
        return ""
    chunk_starts = evidence.tokens[first + skipped : best + 1] & STARTS_CHUNK
    chunk = int(np.count_nonzero(chunk_starts)) - 1
    offset = len(text) - len(spaced(text).split(None, chunk)[-1])
    if len(text) - offset < 2 * SNIPPET_CHARACTERS:
        text = snapshot.passages(hit.document, best - first, 2)[1]
    # Enough bytes for any script; a cut character is dropped.
    before = text[max(offset - 4 * _LEAD_CHARACTERS - 8, 0) : offset].decode(errors="ignore")
    after = text[offset:].decode()
    if not chunk_starts[-1] and not after[:_LEAD_CHARACTERS].isascii():
        # In a script without spaces, the chunk may be a whole paragraph.
        word = next(islice(iter_words(after), int(chunk_starts[::-1].argmax()), None), None)
        if word and word.start > _LEAD_CHARACTERS // 2:
            before, after = before + after[: word.start], after[word.start :]
    before, after = before.replace("\n", " "), after.replace("\n", " ")
    lead = _lead(before)
    room = SNIPPET_CHARACTERS - len(lead)
    if len(after) > room:
        cut = after.rfind(" ", room - 30, room)
        after = after[: cut if cut > 0 else room] + " …"
    return (lead + after).strip()


def _best_passage(hit: Hit, first: int, last: int) -> int:
    """The token that starts the run of words with the most distinct evidence."""
    places, features, worth = hit.window.occurrences
    start, end = places.searchsorted((first, last)).tolist()
    if end - start <= 1:
        return int(places[start]) if end > start else first
    places, features = places[start:end], features[start:end]
    if len(places) > _MAX_OCCURRENCES:
        kept = np.sort((-worth[features]).argsort(kind="stable")[:_MAX_OCCURRENCES])
        places, features = places[kept], features[kept]
    seen = np.zeros((len(places) + 1, len(worth)), np.intp)
    seen[np.arange(1, len(seen)), features] = 1
    seen = seen.cumsum(0)
    reach = places.searchsorted(places + _PASSAGE_WORDS)
    value = (seen[reach] > seen[:-1]) @ worth
    # Of equal passages, the first; then its latest start, so that no match is cut off its end.
    best = int(value.argmax())
    return int(places[best + (value[best : reach[best]] >= value[best]).nonzero()[0][-1]])


def _lead(before: str) -> str:
    """What to show ahead of the first match: from the sentence's start, if that is near."""
    if len(before) <= _LEAD_CHARACTERS:
        return before
    before = before[-_LEAD_CHARACTERS:]
    if ends := [end.end() for end in _SENTENCE_END.finditer(before + "A")]:
        return before[ends[-1] :]
    return "… " + before[before.find(" ", 15, 40) + 1 or 30 :]
