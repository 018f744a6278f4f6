"""The engine's matches for words, names, phrases and addresses, in every language of the index."""

from collections.abc import Sequence
from itertools import islice, product

from mycel.index import tags
from mycel.index.engine import NOTHING, Bool, Field, Match, Phrase, Term, any_of
from mycel.search.filters import filter_match, in_place
from mycel.search.lexicon import Lexicon
from mycel.search.syntax import Clause, Kind
from mycel.text.places import Place
from mycel.text.urls import normalize
from mycel.text.words import find_names, split_words

_FIELDS = {Kind.INTITLE: Field.TITLE, Kind.INURL: Field.URL}
# Each word of a phrase may have several accented spellings; this bounds their combinations.
_MAX_SPELLINGS = 8


def phrase(
    lexicon: Lexicon, spellings: Sequence[str], weight: float = 0, where: Field = Field.TEXT
) -> Match:
    """One or more words in a row."""
    if where is Field.URL:  # it has words, such as `www` and `html`, that no other field has
        choices = lexicon.stemmings(spellings)
    else:
        entries = [lexicon.entry(spelling).terms for spelling in spellings]
        choices = [
            terms
            for language in entries[0]
            for terms in islice(product(*(e.get(language, ()) for e in entries)), _MAX_SPELLINGS)
        ]
    return any_of(
        Phrase(where, terms, weight) if len(terms) > 1 else Term(where, terms[0], weight)
        for terms in choices
    )


def name(lexicon: Lexicon, term: str) -> Match:
    pages = lexicon.holders(Field.NAMES, term)
    return Term(Field.NAMES, term, lexicon.rarity(pages)) if pages else NOTHING


def literally(lexicon: Lexicon, clause: Clause) -> Match:
    """A clause without synonyms or leniency. It ignores negation."""
    if not clause.has_words:
        return filter_match(clause)
    if not (words := split_words(clause.value)):
        return NOTHING
    where = _FIELDS.get(clause.kind, Field.TEXT)
    in_a_row = phrase(lexicon, [word.spelling for word in words], where=where)
    signed = [term for term, _, _ in find_names(clause.value, words) if term[-1] in "+#"]
    return Bool(must=[in_a_row, *(Term(Field.NAMES, t) for t in signed)]) if signed else in_a_row


def address(lexicon: Lexicon, url: str, *, and_below: bool) -> Match:
    """The page itself, pages that link to it, and pages that spell it out."""
    options = [filter_match(Clause(Kind.ADDRESS, url))]
    if words := split_words(url.partition("://")[2].removeprefix("www.")):
        options.append(phrase(lexicon, [word.spelling for word in words]))
    if and_below and (place := Place.parse(url)):
        options.append(in_place(place, 1))
    return any_of(options)


def known_address(lexicon: Lexicon, text: str) -> str | None:
    """`example.org/docs` is an address if the index has that site, and else it is code."""
    url = normalize(f"https://{text}") if "." in text.strip(".") and "@" not in text else None
    place = Place.parse(url) if url else None
    is_known = place and "." in place.host and lexicon.holders(Field.TAGS, tags.place(place)[0])
    return url if is_known else None
