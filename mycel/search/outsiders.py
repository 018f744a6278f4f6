"""Applies a query's operators to a result that is not in the index, such as a peer's."""

from datetime import date
from urllib.parse import unquote

from mycel.audience import Audience
from mycel.index import tags
from mycel.search.filters import filter_match, holds
from mycel.search.syntax import Clause, Kind, Query
from mycel.text.analysis import analyser_for
from mycel.text.media import Kind as Media
from mycel.text.media import kind_of


def meets_operators(query: Query, url: str, title: str, language: str, day: str) -> bool:
    """Whether nothing that is known of the page contradicts the query."""
    if all(c.kind is Kind.WORDS and not c.negated for group in query for c in group):
        return True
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
        wanted = terms_of(clause.value)
        return (wanted in terms_of(shown)) != clause.negated

    def terms_of(text: str) -> str:
        return f" {' '.join(analyser_for(language).analyse(text).terms.split())} "

    return all(any(map(could_meet, group)) for group in query)
