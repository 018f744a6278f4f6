"""Turns a plan into the engine's query, and decides how many of the words a page needs."""

import math
from collections.abc import Iterator

from mycel.index import tags
from mycel.index.engine import Bool, Field, Match, Term
from mycel.search.filters import in_place, tag
from mycel.search.plan import Plan, all_terms
from mycel.search.preferences import Preferences
from mycel.search.weights import ENGINE_NAME, ENGINE_STRONG

_SHORT_QUERY = 3
# Of a long query, the engine looks for this many words, the rarest. Ranking still reads them all.
_MAX_ENGINE_WORDS = 32
_MAX_ENGINE_PREFERENCES = 50


def leniencies(plan: Plan) -> Iterator[int]:
    """How many of the wants a page must have: the usual number, then what to try if none has."""
    count = min(len(plan.wants), _MAX_ENGINE_WORDS)
    is_question = plan.stop_words >= 2 and plan.length >= 3
    if plan.length <= _SHORT_QUERY and not is_question:
        yield count
        if count > 2:
            yield math.ceil(count * 0.6)
        return
    usual = max(count - 1 if plan.length <= 5 and not is_question else min(count // 3, 2), 1)
    yield min(usual, count)
    if usual > 1:
        yield 1


def engine_match(plan: Plan, at_least: int, preferences: Preferences) -> Match | None:
    """None if the query asks for nothing."""
    if not (plan.wants or plan.required or plan.excluded):
        return None
    rarest = sorted(plan.wants, key=lambda want: -want.rarity)[:_MAX_ENGINE_WORDS]
    wants = [want.match for want in rarest]
    needed = wants if at_least >= len(wants) else [Bool(should=wants, at_least=at_least)]
    return Bool(
        must=[*needed, *plan.required],
        should=[*plan.bonuses, *_bonuses(plan, preferences)],
        must_not=plan.excluded,
    )


def _bonuses(plan: Plan, preferences: Preferences) -> Iterator[Match]:
    """A rough likeness of the final ranking, so that the best pages are among the candidates."""
    words = sorted(plan.words, key=lambda word: -word.rarity)[:_MAX_ENGINE_WORDS]
    strength = ENGINE_STRONG * min(4 / max(plan.length, 1), 1)
    for word in words:
        for term in all_terms(word.entry):
            yield Term(Field.STRONG, term, strength * word.rarity)
    for pattern in plan.patterns[:_MAX_ENGINE_WORDS]:
        if pattern.name:
            yield Term(Field.NAMES, pattern.name, ENGINE_NAME * pattern.rarity)
    scale = sum(word.rarity for word in words) or 1
    if plan.site_name and len(plan.site_name) < 64:
        yield tag(tags.front_page(plan.site_name), 10 * scale)
    for place in preferences.preferred[:_MAX_ENGINE_PREFERENCES]:
        yield in_place(place, scale)
