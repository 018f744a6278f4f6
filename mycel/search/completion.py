"""Completes the last word of a query from the words of the pages that the reader may see."""

import re
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from mycel.index.engine import Bool
from mycel.search import matches
from mycel.search.lexicon import Lexicon
from mycel.text.analysis import FORM_MASK, TERM_SHIFT, analyser_for
from mycel.text.words import fold, split_words

_LAST_WORD = re.compile(r"(?<![\w:./-])\w{2,40}$")
_COMPLETIONS = 8
_CANDIDATES = 150
_CONTEXT_WORDS = 3
_CONTEXT_PAGES = 20
# Coming right after the previous word counts as much as this many other occurrences.
_NEXT_WORD = 30
_WORD_BITS = 2**32 - 2**TERM_SHIFT | FORM_MASK


def complete(text: str, lexicon: Lexicon) -> list[str]:
    """Whole queries, the likeliest first."""
    last = _LAST_WORD.search(text[-200:])
    if last is None:
        return []
    before = text[: -len(last[0])]
    plain = [part for part in before.split() if ":" not in part and not part.startswith("-")]
    context = [word.spelling for word in split_words(" ".join(plain))][-_CONTEXT_WORDS:]
    prefix = fold(last[0].lower())
    words = lexicon.vocabulary.starting_with(prefix, _CANDIDATES if context else _COMPLETIONS)
    if context and words:
        words = _in_context(words, context, lexicon)
    return [before + word for word in words[:_COMPLETIONS]]


def _in_context(words: list[str], context: list[str], lexicon: Lexicon) -> list[str]:
    """Those words that the best pages for the context have, by how often."""
    match = Bool(must=[matches.phrase(lexicon, [word], 1) for word in context])
    ids = lexicon.snapshot.engine.search(lexicon.visible(match), _CONTEXT_PAGES).ids
    loaded = lexicon.snapshot.documents(ids).documents
    pages = [page for page, _ in loaded if page.readers >> lexicon.reader & 1]
    if not pages:
        return []
    language = Counter(page.language for page in pages).most_common(1)[0][0]
    analyser = analyser_for(language)

    def bits(tokens: bytes) -> NDArray[np.uint32]:
        return np.asarray(np.frombuffer(tokens, "<u4") & _WORD_BITS)

    tokens = bits(b"".join(page.tokens for page in pages))
    following = tokens[1:][tokens[:-1] == bits(analyser.analyse(context[-1]).tokens)[-1]]
    # An identifier is counted by its last word.
    sought = bits(b"".join(analyser.analyse(word).tokens[-4:] for word in words))
    counts = np.zeros(len(words))
    for weight, found in ((1, np.sort(tokens)), (_NEXT_WORD, np.sort(following))):
        counts += weight * (found.searchsorted(sought, "right") - found.searchsorted(sought))
    ranked = [words[row] for row in (-counts).argsort(kind="stable") if counts[row]]
    return [
        word
        for word in ranked[: 2 * _COMPLETIONS]
        if "_" not in word or lexicon.count(Bool(must=[matches.name(lexicon, word), match]))
    ]
