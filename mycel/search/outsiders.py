"""Judges a result that is not in the index, such as a peer's, by what can be seen of it."""

from datetime import date
from urllib.parse import unquote

from mycel.audience import Audience
from mycel.index import tags
from mycel.index.document import analyse_address
from mycel.search.filters import filter_match, holds
from mycel.search.stopwords import STOP_WORDS
from mycel.search.syntax import Clause, Kind, Query
from mycel.text.analysis import analyser_for
from mycel.text.media import Kind as Media
from mycel.text.media import kind_of

_VISIBLE_WORTH = (4, 2, 2, 1)  # site, path, title, snippet


def merit(query: Query, url: str, title: str, snippet: str) -> float:
    """How well the visible text answers the query, from 0 to 1.

    Every word counts alike: what is rare on this node may be common on the other.
    """
    analyser = analyser_for("")
    typed = [c.value for group in query for c in group if c.has_words and not c.negated]
    asked = analyser.analyse(word for word in " ".join(typed).split() if word not in STOP_WORDS)
    sought = {*asked.terms.split(), *asked.names.split()}
    zones = (
        *analyse_address(analyser, url),
        *(analyser.analyse(t.split()) for t in (title, snippet)),
    )
    counts = dict.fromkeys(sought, 0)
    for zone, worth in zip(zones, _VISIBLE_WORTH, strict=True):
        for term in sought.intersection(f"{zone.terms} {zone.names}".split()):
            counts[term] += worth
    return sum(count / (count + 1) for count in counts.values()) / max(len(sought), 1)


def meets_operators(query: Query, url: str, title: str, language: str, day: str) -> bool:
    """Whether nothing that is known of the page contradicts the query."""
    page_tags = set(tags.tags_of(url, kind_of("", url) or Media.HTML, language, list(Audience)))
    try:
        ordinal = date.fromisoformat(day).toordinal()
    except ValueError:
        ordinal = None

    def could_meet(clause: Clause) -> bool:
        if clause.kind in (Kind.LINKSTO, Kind.ADDRESS):
            return True
        if not clause.has_words:
            return holds(filter_match(clause), page_tags, ordinal) != clause.negated
        if not clause.negated and clause.kind in (Kind.WORDS, Kind.PHRASE):
            return True  # the rest of the page may have them
        shown = unquote(url) if clause.kind is Kind.INURL else title
        wanted = f" {analyser.analyse(clause.value.split()).terms} "
        return (wanted in f" {analyser.analyse(shown.split()).terms} ") != clause.negated

    analyser = analyser_for(language)
    return all(any(map(could_meet, group)) for group in query)
