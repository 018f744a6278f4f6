"""The operators that choose pages by what they are, not by their words."""

from datetime import date

from mycel.index import tags
from mycel.index.engine import Between, Bool, Field, Match, Term, any_of
from mycel.search.syntax import Clause, Kind, place_of
from mycel.text.places import Place


def tag(text: str, weight: float = 0) -> Term:
    return Term(Field.TAGS, text, weight)


def in_place(place: Place, weight: float = 0) -> Match:
    first, *others = tags.place(place)
    return Bool(must=[tag(first, weight), *map(tag, others)]) if others else tag(first, weight)


def filter_match(clause: Clause) -> Match:
    """For a clause without words. It ignores negation."""
    value = clause.value
    match clause.kind:
        case Kind.SITE:
            return in_place(place_of(clause))
        case Kind.LANG:
            return tag(tags.language(value))
        case Kind.FILETYPE:
            return tag(tags.file_type(value))
        case Kind.BEFORE:
            return Between(0, date.fromisoformat(value).toordinal() - 1)
        case Kind.AFTER:
            return Between(date.fromisoformat(value).toordinal(), date.max.toordinal())
        case Kind.LINKSTO if (place := place_of(clause)).path or value.endswith("/"):
            return tag(tags.links_to_page(f"http://{place}"))
        case Kind.LINKSTO:
            return tag(tags.links_to_host(place_of(clause).host))
        case _:
            return any_of([tag(tags.address(value)), tag(tags.links_to_page(value))])


def holds(match: Match, page_tags: set[str], day: int | None) -> bool:
    """Judge a filter without an engine, for a page that is not in the index."""
    if isinstance(match, Between):
        return day is not None and match.first_day <= day <= match.last_day
    if isinstance(match, Bool):
        met = sum(holds(part, page_tags, day) for part in match.should)
        return met >= match.at_least and all(holds(part, page_tags, day) for part in match.must)
    return isinstance(match, Term) and match.text in page_tags
