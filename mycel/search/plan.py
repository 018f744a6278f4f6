"""Resolves a parsed query against the index: what a page must have, and what ranking looks for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice, pairwise, product
from typing import NamedTuple

from mycel.index import tags
from mycel.index.engine import Bool, Field, Match, Phrase, Term, any_of
from mycel.search.filters import filter_match, in_place, tag
from mycel.search.lexicon import Entry, Lexicon
from mycel.search.stopwords import STOP_WORDS
from mycel.search.synonyms import MAX_SYNONYM_WORDS, Synonyms
from mycel.search.syntax import Clause, Kind, Query
from mycel.search.weights import ENGINE_SYNONYM
from mycel.text.analysis import FORM_MASK, form_bits
from mycel.text.places import Place
from mycel.text.stems import DEFAULT_LANGUAGE, term_of
from mycel.text.urls import normalize
from mycel.text.words import (
    CAPITAL,
    JOINED,
    SIGN_AFTER,
    UNDERSCORE_BEFORE,
    Word,
    find_names,
    split_words,
)

EXACT_MASK = FORM_MASK | UNDERSCORE_BEFORE | SIGN_AFTER
# In a longer query, stop words are left out of ranking too.
_WORDS_WITH_STOPS = 7
_MAX_QUOTED_WORDS = 12
_FIELDS = {Kind.INTITLE: Field.TITLE, Kind.INURL: Field.URL}


class Step(NamedTuple):
    """One word of a pattern: any of its terms, with these bits of the token set as given."""

    entry: Entry
    mask: int = 0
    bits: int = 0


@dataclass
class Sought:
    """A distinct word of the query."""

    entry: Entry
    rarity: float
    exact_bits: int
    has_capital: bool
    is_stop: bool
    repeats: int = 0
    synonyms: list[list[Step]] = field(default_factory=list)


class Pattern(NamedTuple):
    """Words in a row that count as one more word: an identifier or a phrase."""

    first: int  # the index of its first word in `Plan.words`
    steps: list[Step]
    rarity: float
    name: str = ""  # the engine's term, for an identifier
    is_dotted: bool = False


class Want(NamedTuple):
    """What the searcher typed that a page may lack."""

    label: str
    match: Match
    rarity: float
    options: list[list[int]]  # a page has it if it has all the words of one of these
    pattern: int | None = None  # or, if this is given, only if it has that pattern


@dataclass
class Plan:
    words: list[Sought] = field(default_factory=list)
    pairs: list[tuple[int, int]] = field(default_factory=list)  # neighbours in the query
    patterns: list[Pattern] = field(default_factory=list)
    wants: list[Want] = field(default_factory=list)
    phrases: list[Want] = field(default_factory=list)
    required: list[Match] = field(default_factory=list)
    excluded: list[Match] = field(default_factory=list)
    bonuses: list[Match] = field(default_factory=list)
    length: int = 0  # words as typed, without stop words
    stop_words: int = 0
    site_name: str = ""  # the whole query, spelled as `tags.site_names` spells a site
    addresses: set[str] = field(default_factory=set)  # the tags of pages asked for by URL

    @property
    def may_lack(self) -> list[Want]:
        return self.wants + self.phrases


def make_plan(query: Query, lexicon: Lexicon, synonyms: Synonyms) -> Plan:
    return _Planner(query, lexicon, synonyms).plan


class _Planner:
    def __init__(self, query: Query, lexicon: Lexicon, synonyms: Synonyms) -> None:
        self.plan = Plan()
        self._lexicon = lexicon
        self._numbers: dict[str, int] = {}
        self._order: list[int] = []
        self._split = {c: split_words(c.value) for group in query for c in group if c.has_words}
        asked = [(c, words) for c, words in self._split.items() if not c.negated]
        typed = [word for _, words in asked for word in words]
        self._only_stops = all(word.spelling in STOP_WORDS for word in typed)
        self._ranks_stops = self._only_stops or len(typed) <= _WORDS_WITH_STOPS
        self._synonyms = self._find_synonyms(asked, synonyms)
        self.plan.site_name = "".join(word.plain for word in typed)
        for group in query:
            self._add_group(group)
        self.plan.pairs = list({pair: None for pair in pairwise(self._order) if pair[0] != pair[1]})
        if self._only_stops and len(typed) > 1:
            self.plan.bonuses.append(self._phrase(Field.TEXT, _spellings(typed), len(typed)))
        # The whole query, word for word: a title, a quotation or an error message.
        opening = list(dropwhile(lambda word: _key(word) not in self._numbers, typed))
        if len(opening) > 2 and len(asked) > 1:
            self._add_pattern(opening[:_MAX_QUOTED_WORDS])

    def _find_synonyms(
        self, asked: list[tuple[Clause, list[Word]]], synonyms: Synonyms
    ) -> dict[str, list[Sequence[str]]]:
        """Each word of an expression may be replaced by that expression's synonyms."""
        loose = [w.spelling for clause, words in asked if clause.kind is Kind.WORDS for w in words]
        found: dict[str, list[Sequence[str]]] = {}
        for start in range(len(loose)):
            for end in range(start + 1, min(start + MAX_SYNONYM_WORDS, len(loose)) + 1):
                for other in synonyms.of(loose[start:end]):
                    if all(self._lexicon.entry(word).pages for word in other):
                        for spelling in loose[start:end]:
                            found.setdefault(spelling, []).append(other)
        return found

    def _add_group(self, group: list[Clause]) -> None:
        plan, first = self.plan, group[0]
        if first.negated:
            plan.excluded.append(self._exact(first))
            return
        alone = len(group) == 1
        options = [wants for clause in group if (wants := self._wants(clause, alone))]
        if not options:
            return
        is_loose = all(clause.kind is Kind.WORDS for clause in group)
        if alone:
            wants = options[0]
        else:
            match = any_of(Bool(must=[want.match for want in option]) for option in options)
            words = [[n for want in option for n in want.options[0]] for option in options]
            label = " OR ".join(clause.value for clause in group)
            wants = [Want(label, match, min(option[0].rarity for option in options), words)]
        if is_loose:
            known = {str(want.options) for want in plan.wants}
            new = {key: want for want in wants if (key := str(want.options)) not in known}
            plan.wants += new.values()
            characters = sum(word.unspaced for word in self._split[first])
            plan.length += max(characters // 2 if len(new) > 1 else 0, bool(new))
        else:
            plan.length += first.has_words
            if alone and first.kind is Kind.PHRASE:
                plan.phrases += wants
            else:
                plan.required += [want.match for want in wants]

    def _wants(self, clause: Clause, alone: bool) -> list[Want]:
        if clause.kind is Kind.ADDRESS:
            return [self._address(clause.value)]
        if not clause.has_words:
            return [Want(clause.value, filter_match(clause), 0, [[]])]
        words = self._split[clause]
        if not words:
            return []
        if clause.kind is not Kind.WORDS:
            numbers = [self._seek(word, literal=True) for word in words]
            self._add_names(clause.value, words)
            pattern = self._add_pattern(words) if len(words) > 1 else None
            self.plan.bonuses += [self._word_match(number) for number in dict.fromkeys(numbers)]
            return [Want(clause.value, self._exact(clause), 0, [numbers], pattern)]
        if url := self._known_address(clause.value):
            loose = self._loose_wants(clause.value, words, alone)
            address = self._address(url, with_site=True)
            match = any_of([address.match, Bool(must=[want.match for want in loose])])
            return [address._replace(match=match)]
        return self._loose_wants(clause.value, words, alone)

    def _loose_wants(self, text: str, words: list[Word], alone: bool) -> list[Want]:
        """An identifier or an unspaced run that some page has is wanted whole; else its parts."""
        names = find_names(text, words)
        in_name = {index for _, first, last in names for index in range(first, last + 1)}
        numbers, optional = {}, set()
        for index, word in enumerate(words):
            if (
                word.spelling in STOP_WORDS
                and alone
                and not self._only_stops
                and index not in in_name
            ):
                self.plan.stop_words += 1
                optional.add(index)
            if self._ranks_stops or index not in optional:
                numbers[index] = self._seek(word, literal=index not in optional)
        self._add_names(text, words)
        wants, wanted_whole = [], set[int]()
        for first, last, match, pages in self._wholes(text, words):
            span = range(first, last + 1)
            label = text if len(span) == len(words) else text[words[first].start : words[last].end]
            wants.append(
                Want(label, match, self._lexicon.rarity(pages), [[numbers[i] for i in span]])
            )
            wanted_whole.update(span)
        for index, number in numbers.items():
            if index not in optional and index not in wanted_whole:
                label, sought = text[words[index].start : words[index].end], self.plan.words[number]
                match = self._word_match(number, words[index].spelling)
                wants.append(Want(label, match, sought.rarity, [[number]]))
        return wants

    def _wholes(self, text: str, words: list[Word]) -> list[tuple[int, int, Match, int]]:
        """Spans of words to match as one: first, last, the match, and how many pages have it."""
        lexicon, wholes = self._lexicon, []
        if len(words) > 2 and all(word.unspaced for word in words):
            if pages := lexicon.count(self._phrase(Field.TEXT, _spellings(words))):
                pairs = [self._name_match(name) for name, _, _ in find_names(text, words)]
                run = Bool(must=[self._phrase(Field.TEXT, _spellings(words))], should=pairs)
                return [(0, len(words) - 1, run, pages)]
        for name, first, last in find_names(text, words):
            parts = words[first : last + 1]
            pages = lexicon.holders(Field.NAMES, name)
            # Dotted names are often written in part, so only a version number must be whole.
            is_version = all(part.spelling.isdigit() for part in parts)
            is_literal = is_version or parts[-1].unspaced or name.endswith(("+", "#"))
            has_synonyms = any(part.spelling in self._synonyms for part in parts)
            if is_literal or (pages and "." not in name):
                match = self._name_match(name)
                if has_synonyms and parts[-1].unspaced:
                    match = any_of([match, *self._synonym_matches(parts[0].spelling, 1)])
                wholes.append((first, last, match, pages))
        return wholes

    def _seek(self, word: Word, *, literal: bool) -> int:
        key, words = _key(word), self.plan.words
        if key not in self._numbers:
            self._numbers[key] = len(words)
            entry = self._lexicon.entry(word.spelling)
            synonyms = [
                [Step(self._lexicon.entry(part)) for part in other]
                for other in self._synonyms.get(word.spelling, ())
            ]
            pages = max([entry.pages, *(min(step.entry.pages for step in s) for s in synonyms)])
            rarity, has_capital = self._lexicon.rarity(pages), bool(word.marks & CAPITAL)
            words.append(Sought(entry, rarity, _exact_bits(word), has_capital, True, 0, synonyms))
        number = self._numbers[key]
        words[number].repeats += 1
        words[number].is_stop &= not literal
        self._order.append(number)
        return number

    def _add_names(self, text: str, words: list[Word]) -> None:
        for name, first, last in find_names(text, words):
            pages = self._lexicon.holders(Field.NAMES, name)
            if pages and all(pattern.name != name for pattern in self.plan.patterns):
                is_dotted = "." in name
                mask = FORM_MASK if is_dotted else EXACT_MASK
                steps = [
                    Step(self._lexicon.entry(word.spelling), mask, _exact_bits(word) & mask)
                    for word in words[first : last + 1]
                ]
                if is_dotted:
                    steps[1] = Step(steps[1].entry, mask | JOINED, steps[1].bits | JOINED)
                number, rarity = self._number_of(words[first]), self._lexicon.rarity(pages)
                self.plan.patterns.append(Pattern(number, steps, rarity, name, is_dotted))

    def _add_pattern(self, words: list[Word]) -> int:
        steps = [Step(self._lexicon.entry(word.spelling)) for word in words]
        rarity = sum(self._lexicon.rarity(step.entry.pages) for step in steps)
        self.plan.patterns.append(Pattern(self._number_of(words[0]), steps, rarity))
        return len(self.plan.patterns) - 1

    def _number_of(self, word: Word) -> int:
        return self._numbers[_key(word)]

    def _word_match(self, number: int, spelling: str = "") -> Match:
        sought = self.plan.words[number]
        own = [Term(Field.TEXT, term, sought.rarity) for term in all_terms(sought.entry)]
        return any_of([*own, *self._synonym_matches(spelling, sought.rarity)])

    def _synonym_matches(self, spelling: str, rarity: float) -> list[Match]:
        others = self._synonyms.get(spelling, ())
        return [self._phrase(Field.TEXT, other, rarity * ENGINE_SYNONYM) for other in others]

    def _name_match(self, name: str) -> Match:
        return Term(
            Field.NAMES, name, self._lexicon.rarity(self._lexicon.holders(Field.NAMES, name))
        )

    def _phrase(self, where: Field, spellings: Sequence[str], weight: float = 0) -> Match:
        """The words in a row, in whichever language a page is."""
        if where is Field.URL:  # it has words, such as `www` and `html`, that no other field has
            choices = self._lexicon.stemmings(spellings)
        else:
            entries = [self._lexicon.entry(spelling).terms for spelling in spellings]
            choices = [
                terms
                for language in entries[0]
                for terms in islice(product(*(entry.get(language, ()) for entry in entries)), 8)
            ]
        return any_of(
            Phrase(where, terms, weight) if len(terms) > 1 else Term(where, terms[0], weight)
            for terms in choices
        )

    def _exact(self, clause: Clause) -> Match:
        """A clause taken literally, without synonyms or leniency."""
        if not clause.has_words:
            return filter_match(clause)
        words = self._split[clause]
        if not words:
            return any_of([])
        phrase = self._phrase(_FIELDS.get(clause.kind, Field.TEXT), _spellings(words))
        signed = [name for name, _, _ in find_names(clause.value, words) if name[-1] in "+#"]
        return (
            Bool(must=[phrase, *(Term(Field.NAMES, name) for name in signed)]) if signed else phrase
        )

    def _known_address(self, text: str) -> str | None:
        """`example.org/docs` is an address if the index has that site, and else it is code."""
        url = normalize(f"https://{text}") if "." in text.strip(".") and "@" not in text else None
        place = Place.parse(url) if url else None
        is_known = (
            place and "." in place.host and self._lexicon.holders(Field.TAGS, tags.place(place)[0])
        )
        return url if is_known else None

    def _address(self, url: str, *, with_site: bool = False) -> Want:
        """The page itself, pages that link to it, and pages that spell it out."""
        self.plan.addresses.add(tags.address(url))
        self.plan.bonuses.append(tag(tags.address(url), 1000))
        options = [filter_match(Clause(Kind.ADDRESS, url))]
        if words := split_words(url.partition("://")[2].removeprefix("www.")):
            options.append(self._phrase(Field.TEXT, _spellings(words)))
        if (place := Place.parse(url)) and (with_site or url.endswith("/")):
            options.append(in_place(place, 1))
        return Want(url, any_of(options), 0, [[]])


def all_terms(entry: Entry) -> list[str]:
    return [term for terms in entry.terms.values() for term in terms]


def _key(word: Word) -> str:
    """Forms of one word are sought once."""
    return term_of(word.plain, DEFAULT_LANGUAGE)


def _spellings(words: Sequence[Word]) -> list[str]:
    return [word.spelling for word in words]


def _exact_bits(word: Word) -> int:
    return form_bits(word.plain) | word.marks & EXACT_MASK
