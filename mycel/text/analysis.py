"""Turns text into what the engines match and what ranking reads.

A text is cut at spaces into chunks. Nearly every chunk has been seen before, so each is analysed
once and remembered. Ranking reads tokens, one 32-bit number a word:

    hash of the term (22 bits) | hash of the exact word (5) | marks (4) | starts a chunk (1)
"""

import re
import struct
from collections.abc import Iterable
from itertools import chain
from operator import itemgetter
from typing import NamedTuple
from zlib import crc32

from mycel.text.stems import stemming_language, term_of
from mycel.text.words import find_names, fold, split_words

# Raise this with any change to extraction, analysis or the index's layout: nodes then rebuild.
ANALYSIS_VERSION = 1

TERM_SHIFT = 10
FORM_MASK = 0b11111_00000
STARTS_CHUNK = 1
# A chunk without a word. It also parts headings and link texts, so that no phrase spans two.
GAP = "|"
GAP_TOKEN = STARTS_CHUNK

_MAX_REMEMBERED_CHUNKS = 150_000
_MAX_REMEMBERED_LENGTH = 100
_MAX_VOCABULARY_LENGTH = 40
_pack = struct.Struct("<I").pack

# Terms, names, tokens and vocabulary words. A plain tuple: millions are made.
Chunk = tuple[str, str, bytes, tuple[str, ...]]
_TERMS, _NAMES, _TOKENS, _WORDS = (itemgetter(index) for index in range(4))


def term_hash(term: str) -> int:
    return crc32(term.encode()) >> TERM_SHIFT or 1


def form_bits(spelling: str) -> int:
    return crc32(fold(spelling).encode()) & FORM_MASK


class Analysed(NamedTuple):
    chunks: list[Chunk]

    @property
    def terms(self) -> str:
        return " ".join(map(_TERMS, self.chunks))

    @property
    def names(self) -> str:
        return " ".join(filter(None, map(_NAMES, self.chunks)))

    @property
    def tokens(self) -> bytes:
        return b"".join(map(_TOKENS, self.chunks))

    @property
    def vocabulary(self) -> set[str]:
        """The words worth offering as completions and corrections."""
        return set(chain.from_iterable(map(_WORDS, self.chunks)))


class Analyser(dict[str, Chunk]):
    """Maps a chunk to its analysis in one language."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._words: dict[str, tuple[str, int]] = {}

    def __missing__(self, text: str) -> Chunk:
        words = split_words(text)
        terms, tokens, vocabulary, start = [], [], [], STARTS_CHUNK
        for _, _, spelling, marks, unspaced in words:
            term, token = self._words.get(spelling) or self._learn(spelling)
            terms.append(term)
            tokens.append(_pack(token | marks | start))
            start = 0
            if not unspaced and 1 < len(spelling) <= _MAX_VOCABULARY_LENGTH and spelling[0] > "9":
                vocabulary.append(spelling)
        names = ""
        if len(words) > 1 or (words and len(text) > words[0].end - words[0].start):
            found = [name.text for name in find_names(text, words)]
            names = " ".join(found)
            vocabulary += filter(_is_plain_identifier, found)
        chunk = " ".join(terms), names, b"".join(tokens) or _pack(start), tuple(vocabulary)
        if len(text) <= _MAX_REMEMBERED_LENGTH:
            self[text] = chunk
        return chunk

    def _learn(self, spelling: str) -> tuple[str, int]:
        term = term_of(spelling, self._language)
        known = self._words[spelling] = term, term_hash(term) << TERM_SHIFT | form_bits(spelling)
        return known

    @property
    def remembered(self) -> int:
        return len(self) + len(self._words)

    def analyse(self, chunks: Iterable[str]) -> Analysed:
        return Analysed(list(map(self.__getitem__, chunks)))

    def analyse_each(self, texts: Iterable[str]) -> Analysed:
        """Short labels, such as headings, without their section numbers."""
        joined = _SECTION_NUMBER.sub("", f" {_PARTING} " + f" {_PARTING} ".join(texts))
        return self.analyse(joined.split()[1:])


def _is_plain_identifier(name: str) -> bool:
    return "_" in name and name[0] != "_" != name[-1] and len(name) <= _MAX_VOCABULARY_LENGTH


_PARTING = "\0"
_SECTION_NUMBER = re.compile(r"(?<=\0 )(?:\d+|[A-Z](?=\.\d))(?:\.\d+)*\. ")
_analysers: dict[str, Analyser] = {}


def analyser_for(language: str) -> Analyser:
    """The shared analyser of a page's language. Together they keep to a bounded memory."""
    if sum(analyser.remembered for analyser in list(_analysers.values())) > _MAX_REMEMBERED_CHUNKS:
        _analysers.clear()
    language = stemming_language(language)
    if (analyser := _analysers.get(language)) is None:
        analyser = _analysers[language] = Analyser(language)
        analyser[_PARTING] = GAP, "", _pack(GAP_TOKEN), ()
    return analyser
