"""The passage of a page that shows best why it matched, and the words to mark in it."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from mycel.index.document import Zone
from mycel.search.scoring import pair_rarities, pattern_rarities, word_rarities
from mycel.search.stopwords import STOP_WORDS
from mycel.search.syntax import Kind, parse
from mycel.search.weights import WEIGHTS
from mycel.search.window import Hit
from mycel.text.analysis import STARTS_CHUNK, analyser_for
from mycel.text.stems import stemming_language, term_of
from mycel.text.words import SIGN_AFTER, fold, iter_words, split_words

SNIPPET_CHARACTERS = 240
_PASSAGE_WORDS = 22
_LEAD_CHARACTERS = 60
_MAX_OCCURRENCES = 2000
_SENTENCE_END = re.compile(r"[.!?:] (?=[^a-z])|[。！？]")

Span = tuple[int, int]


class Highlighter:
    """Finds a query's words in any text."""

    def __init__(self, query: str, also: Iterable[str] = ()) -> None:
        """`also` names further terms to mark, such as those of synonyms."""
        self._words: set[str] = set()
        stops: set[str] = set()
        for clause in (clause for group in parse(query) for clause in group):
            if clause.has_words and not clause.negated:
                words = [word.spelling for word in split_words(clause.value)]
                is_literal = clause.kind is not Kind.WORDS or len(words) > 1
                for word in words:
                    (self._words if is_literal or word not in STOP_WORDS else stops).add(word)
        self._words = {form for word in self._words or stops for form in (word, fold(word))}
        self._also = frozenset(also)
        self._terms: dict[str, frozenset[str]] = {}

    def spans(self, text: str, language: str) -> list[Span]:
        language = stemming_language(language)
        if language not in self._terms:
            self._terms[language] = self._also | {term_of(word, language) for word in self._words}
        wanted, analyser = self._terms[language], analyser_for(language)
        spans: list[Span] = []
        position = 0
        for chunk in text.split():
            position = text.index(chunk, position)
            terms = analyser[chunk][0].split()
            if not wanted.isdisjoint(terms) or (not chunk.isascii() and self._words):
                for term, word in zip(terms, split_words(chunk), strict=True):
                    if term in wanted or fold(word.spelling) in self._words:
                        end = word.end
                        if word.marks & SIGN_AFTER and chunk[end] != "_":
                            end += 1 + (chunk[end] == "+")
                        _extend(spans, (position + word.start, position + end), text)
            position += len(chunk)
        return spans


def _extend(spans: list[Span], span: Span, text: str) -> None:
    """The parts of one name are marked as one."""
    if spans and text[spans[-1][1] : span[0]] in ("", "_", ".", "::"):
        spans[-1] = spans[-1][0], span[1]
    else:
        spans.append(span)


def snippet(hit: Hit, body: bytes) -> str:
    """`body` is the hit's stored text."""
    evidence = hit.window.evidence
    first, last = evidence.starts[hit.row, Zone.BODY :].tolist()
    best = _best_passage(hit, first, last)
    offset = _byte_offset(evidence.tokens[first : best + 1], body) if best > first and body else 0
    # Enough bytes on either side, whatever the script; a cut character is dropped.
    before = body[max(offset - 4 * _LEAD_CHARACTERS, 0) : offset].decode(errors="ignore")
    after = body[offset : offset + 4 * SNIPPET_CHARACTERS + 8].decode(errors="ignore")
    lead = _lead(before)
    room = SNIPPET_CHARACTERS - len(lead)
    if len(after) > room:
        cut = after.rfind(" ", room - 30, room)
        after = after[: cut if cut > 0 else room] + " …"
    return lead + after


def _best_passage(hit: Hit, first: int, last: int) -> int:
    """The token that starts the run of words with the most distinct evidence."""
    evidence, plan = hit.window.evidence, hit.window.plan
    inside = ((evidence.places >= first) & (evidence.places < last)).nonzero()[0]
    if not len(inside):
        return first
    rarity = word_rarities(plan, WEIGHTS)
    worth = np.concatenate(
        [rarity, pair_rarities(plan, rarity, WEIGHTS), pattern_rarities(plan, WEIGHTS)]
    )
    if len(inside) > _MAX_OCCURRENCES:
        inside = inside[
            np.argsort(-worth[evidence.features[inside]], kind="stable")[:_MAX_OCCURRENCES]
        ]
    inside = inside[evidence.places[inside].argsort()]
    places = evidence.places[inside]
    seen = np.zeros((len(places) + 1, len(worth)), np.int16)
    seen[np.arange(1, len(places) + 1), evidence.features[inside]] = 1
    seen = seen.cumsum(0)
    value = (seen[places.searchsorted(places + _PASSAGE_WORDS)] > seen[:-1]) @ worth
    # Of equal passages, the first; then its latest start, so that no match is cut off its end.
    best = int(value.argmax())
    reach = int(places.searchsorted(places[best] + _PASSAGE_WORDS))
    return int(places[best + (value[best:reach] >= value[best]).nonzero()[0][-1]])


def _byte_offset(tokens: NDArray[np.uint32], body: bytes) -> int:
    """Where in the body the last of its leading tokens is."""
    chunk_starts = (tokens & STARTS_CHUNK).astype(bool)
    chunk = int(np.count_nonzero(chunk_starts)) - 1
    spaces = (np.frombuffer(body, np.uint8) == ord(" ")).nonzero()[0]
    start = int(spaces[chunk - 1]) + 1 if chunk else 0
    end = int(spaces[chunk]) if chunk < len(spaces) else len(body)
    if end - start < _LEAD_CHARACTERS:
        return start
    # A script without spaces: the chunk may be a whole paragraph.
    within = int(chunk_starts[::-1].argmax())
    text = body[start:end].decode(errors="ignore")
    words = list(islice(iter_words(text), within + 1))
    return start + len(text[: words[-1].start].encode()) if words else start


def _lead(before: str) -> str:
    """What to show ahead of the first match: from the sentence's start, if that is near."""
    if len(before) <= _LEAD_CHARACTERS:
        return before
    before = before[-_LEAD_CHARACTERS:]
    if ends := [end.end() for end in _SENTENCE_END.finditer(before + "A")]:
        return before[ends[-1] :]
    return "… " + before[before.find(" ", 15, 40) + 1 or 30 :]
