"""The engine for small nodes.

Whoosh keeps the postings. Its own matchers are slow, and wrong for some nested queries, so a match
is evaluated here over arrays with one cell an entry.
"""

import os
import shutil
import threading
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mycel.index.engine import (
    K1,
    WITH_POSITIONS,
    B,
    Between,
    Candidates,
    Entry,
    Field,
    Match,
    Phrase,
    Term,
)
from mycel.userfiles import sync_folder

with warnings.catch_warnings(action="ignore"):  # its source has escapes that Python now warns of
    from whoosh import analysis, columns, fields, formats, index, reading
    from whoosh.codec.whoosh3 import W3Codec

# One fixed-size record an entry, so that a reader loads them all without a Python loop.
_FACTS = np.dtype([("id", "<i8"), ("day", "<i8"), *((field.value, "<u4") for field in Field)])
_WRITER_MEMORY_MB = 48

Matched = NDArray[np.bool_]
Scores = NDArray[np.float64] | float


def _schema() -> Any:
    schema = fields.Schema(facts=fields.COLUMN(columns.FixedBytesColumn(_FACTS.itemsize)))
    for field in Field:
        postings = formats.Positions() if field in WITH_POSITIONS else formats.Frequency()
        schema.add(field.value, fields.FieldType(postings, analysis.RegexTokenizer("[^ ]+")))
    return schema


def _facts(segments: Sequence[Any]) -> NDArray[Any]:
    stored = (segment.column_reader("facts", translate=False) for segment in segments)
    return np.frombuffer(b"".join(record for column in stored for record in column), _FACTS)


def _segments(reader: Any) -> list[tuple[Any, int]]:
    return [(leaf, offset) for leaf, offset in reader.leaf_readers() if leaf.doc_count_all()]


class WhooshWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        for leftover in folder.glob("*.tmp"):  # from a killed writer
            shutil.rmtree(leftover)
        exists = index.exists_in(str(folder))
        self._index = index.open_dir(str(folder)) if exists else index.create_in(folder, _schema())
        self._writer: Any = None

    def _open(self) -> Any:
        if self._writer is None:
            codec = W3Codec(blocklimit=1024, compression=1)
            self._writer = self._index.writer(limitmb=_WRITER_MEMORY_MB, codec=codec)
        return self._writer

    def delete(self, ids: Sequence[int]) -> None:
        with self._index.reader() as reader:
            committed = _facts([segment for segment, _ in _segments(reader)])["id"]
        for number in np.flatnonzero(np.isin(committed, ids)).tolist():
            self._open().delete_document(number)

    def add(self, entry: Entry) -> None:
        lengths = (len(entry.fields.get(field, "").split()) for field in Field)
        facts = np.array((entry.id, entry.day, *lengths), _FACTS).tobytes()
        self._open().add_document(facts=facts, **{f.value: t for f, t in entry.fields.items()})

    def commit(self) -> None:
        if self._writer is None:
            return
        writer, self._writer = self._writer, None
        writer.commit(mergetype=_merge_peers)
        for path in self._folder.iterdir():  # Whoosh never syncs
            if path.is_file():
                with path.open("rb") as file:
                    os.fsync(file.fileno())
        sync_folder(self._folder)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.cancel()


def _merge_peers(writer: Any, segments: list[Any]) -> list[Any]:
    """Merging costs as much as indexing, so wait for eight segments, and take the small ones."""
    kept = sorted((s for s in segments if s.doc_count()), key=lambda s: -s.doc_count())
    if len(kept) >= 8:
        merged = 0
        while kept and (len(kept) > 4 or kept[-1].doc_count() <= merged):
            segment = kept.pop()
            merged += segment.doc_count()
            with reading.SegmentReader(writer.storage, writer.schema, segment) as reader:
                writer.add_reader(reader)
    return kept


class WhooshReader:
    def __init__(self, folder: Path) -> None:
        self._reader = index.open_dir(str(folder)).reader()
        self._segments = _segments(self._reader)
        self._facts = _facts([segment for segment, _ in self._segments])
        self._live = np.ones(len(self._facts), bool)
        for segment, offset in self._segments:
            self._live[[offset + number for number in segment.segment().deleted_docs()]] = False
        self._norms = {field: self._norm(self._facts[field.value]) for field in Field}
        self._reading = threading.Lock()  # its files have one position, shared by all threads

    def _norm(self, lengths: NDArray[np.uint32]) -> NDArray[np.float64]:
        mean = lengths[self._live].sum() / max(self._live.sum(), 1)
        return np.asarray(K1 * (1 - B + B * lengths / (mean or 1)))

    def search(self, match: Match, limit: int, *, by_date: bool = False) -> Candidates:
        with self._reading:
            matched, scores = self._evaluate(match, self._live)
        found = self._facts[matched]
        keys = found["day"] if by_date else np.broadcast_to(scores, matched.shape)[matched]
        order = np.lexsort((found["id"], -keys))[:limit]
        return Candidates(len(found), found["id"][order].tolist(), keys[order].tolist())

    def count(self, match: Match) -> int:
        with self._reading:
            if isinstance(match, Term) and self._live.all():
                return int(self._reader.doc_frequency(match.field.value, match.text))
            return int(self._evaluate(match, self._live)[0].sum())

    def has(self, field: Field, term: str) -> bool:
        with self._reading:
            return (field.value, term) in self._reader

    def _evaluate(self, match: Match, within: Matched) -> tuple[Matched, Scores]:
        """Which of `within` match, and scores that are 0 for the others."""
        if not within.any():
            return within, 0
        if isinstance(match, Term):
            return self._term(match, within)
        if isinstance(match, Phrase):
            matched = self._phrase(match, within)
            return matched, matched * match.weight
        if isinstance(match, Between):
            days = self._facts["day"]
            return within & (days >= match.first_day) & (days <= match.last_day), 0
        total: Scores = 0
        for part in match.must:
            within, scores = self._evaluate(part, within)
            total = total + scores
        met = np.zeros(len(within), int)
        for part in match.should:
            matched, scores = self._evaluate(part, within)
            met, total = met + matched, total + scores
        within = within & (met >= match.at_least)
        for part in match.must_not:
            within = within & ~self._evaluate(part, within)[0]
        return within, total * within

    def _postings(self, field: Field, term: str) -> Iterator[tuple[int, Any]]:
        """Each entry that has the term, and the matcher while it stands at that entry."""
        for segment, offset in self._segments:
            try:
                matcher = segment.postings(field.value, term)
            except reading.TermNotFound:
                continue
            while matcher.is_active():
                yield offset + matcher.id(), matcher
                matcher.next()

    def _term(self, term: Term, within: Matched) -> tuple[Matched, Scores]:
        counts = {number: at.weight() for number, at in self._postings(term.field, term.text)}
        frequency = np.zeros(len(within))
        frequency[list(counts)] = list(counts.values())
        matched = within & (frequency > 0)
        if term.field is Field.TAGS:
            return matched, matched * term.weight
        saturated = frequency * (K1 + 1) / (frequency + self._norms[term.field])
        return matched, matched * term.weight * saturated

    def _phrase(self, phrase: Phrase, within: Matched) -> Matched:
        """Follows the places where the phrase could start, from its rarest term on."""
        frequency = self._reader.doc_frequency
        order = sorted(enumerate(phrase.terms), key=lambda t: frequency(phrase.field.value, t[1]))
        starts: dict[int, set[int]] = {}
        for step, (place, term) in enumerate(order):
            earlier, starts = starts, {}
            for number, at in self._postings(phrase.field, term):
                if number in earlier if step else within[number]:
                    found = {position - place for position in at.value_as("positions")}
                    if found := found & earlier[number] if step else found:
                        starts[number] = found
            if not starts:
                break
        matched = np.zeros(len(within), bool)
        matched[list(starts)] = True
        return matched
