"""Completes the last word of a query from the words of the pages that the reader may see."""

import re

from mycel.index.engine import Bool, Field, Match, Term
from mycel.search import matches
from mycel.search.lexicon import Lexicon
from mycel.text.words import fold, split_words

_LAST_WORD = re.compile(r"(?<![\w:./-])\w{2,40}$")
_COMPLETIONS = 8
_CANDIDATES = 12
_CONTEXT_WORDS = 3


def complete(text: str, lexicon: Lexicon) -> list[str]:
    """Whole queries, those that find the most pages first."""
    last = _LAST_WORD.search(text[-200:])
    if last is None:
        return []
    before = text[: -len(last[0])]
    words = lexicon.vocabulary.starting_with(fold(last[0].lower()), _CANDIDATES)
    plain = [part for part in before.split() if ":" not in part and not part.startswith("-")]
    earlier = [word.spelling for word in split_words(" ".join(plain[-_CONTEXT_WORDS:]))]
    context = [_match(word, lexicon) for word in earlier[-_CONTEXT_WORDS:]]
    # The vocabulary runs a moment ahead of the engine, which has the last say.
    pages = {word: lexicon.count(Bool(must=[_match(word, lexicon), *context])) for word in words}
    found = [word for word in words if pages[word]]
    if context:
        found.sort(key=lambda word: -pages[word])
    return [before + word for word in found[:_COMPLETIONS]]


def _match(word: str, lexicon: Lexicon) -> Match:
    if "_" in word:
        return Term(Field.NAMES, word)
    return matches.phrase(lexicon, [word])
