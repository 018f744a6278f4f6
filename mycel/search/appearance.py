"""Scores a result by what is shown of it, so that results from different nodes can be compared.

Every word counts alike. This node's word statistics would mislead: what is rare here may be on
every page of a peer.
"""

from itertools import pairwise
from urllib.parse import unquote

from mycel.search.results import Result
from mycel.search.stopwords import STOP_WORDS
from mycel.search.syntax import parse
from mycel.text.analysis import analyser_for
from mycel.text.words import split_words

# What a word, or a pair of neighbours, earns in each place. Repeating it there earns nothing.
_HOST, _PATH, _TITLE, _SNIPPET = 3.0, 1.5, 2.0, 1.0
_SATURATION = 1.0  # the sum at which it has earned half of what it can
_PAIR = 0.3
_TITLE_MATCH = 0.3  # for a title made of nothing but the query's words
_LACKING = 0.6  # for each word that the page's own node says it lacks
_FLOOR = 0.05


class Appearance:
    def __init__(self, query: str) -> None:
        clauses = [c for group in parse(query) for c in group if c.has_words and not c.negated]
        words = [word.spelling for clause in clauses for word in split_words(clause.value)]
        self._words = [word for word in words if word not in STOP_WORDS] or words

    def score(self, result: Result) -> float:
        analyser = analyser_for(result.language)
        wanted = analyser.analyse(" ".join(self._words)).terms.split()
        host, _, path = unquote(result.url).partition("://")[2].partition("/")
        shown = [
            analyser.analyse(text).terms.split()
            for text in (host, path, result.title, result.snippet)
        ]
        words = _earned({*wanted}, [{*terms} for terms in shown])
        pairs = _earned({*pairwise(wanted)}, [{*pairwise(terms)} for terms in shown])
        title = {*shown[2]}
        exactness = len(title.intersection(wanted)) / max(len(title), 1)
        coverage = _LACKING ** len(result.missing)
        return (_FLOOR + words + _PAIR * pairs) * (1 + _TITLE_MATCH * exactness) * coverage


def _earned(wanted: set[object], places: list[set[object]]) -> float:
    weighted = list(zip((_HOST, _PATH, _TITLE, _SNIPPET), places, strict=True))
    sums = [sum(worth for worth, held in weighted if each in held) for each in wanted]
    return sum(total / (total + _SATURATION) for total in sums) / max(len(sums), 1)
