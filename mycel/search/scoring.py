"""BM25F over words, pairs and identifiers, times a few small boosts."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mycel.graph.authority import HARMONIC, PAGERANK
from mycel.index.document import Zone
from mycel.search.evidence import Evidence
from mycel.search.plan import Plan
from mycel.search.weights import Weights

Values = NDArray[np.float64]

# Queries count as short up to the first length, and as long from the second.
_SHORT, _LONG = 3, 7
# Saying a word twice in an address or a title gains nothing.
_MOST_COUNTED = np.array([1, 1, 1, np.inf, np.inf, np.inf])
# In each zone, a word is stuffed in when it occurs more than this often, plus this share of it.
_STUFFED_COUNT = np.array([np.inf, 3, 2, np.inf, 8, np.inf])
_STUFFED_SHARE = np.array([0, 0, 0, 0, 0.08, 0])


@dataclass
class Scores:
    """A value for each candidate. The score is the sum of the parts times all the factors."""

    parts: dict[str, Values]
    factors: dict[str, Values]
    has: NDArray[np.bool_]  # by want and candidate

    @property
    def total(self) -> Values:
        # The constant lets authority order the pages of a query that has only filters.
        total: Values = sum(self.parts.values(), np.float64(1e-6))
        for factor in self.factors.values():
            total = total * factor
        return total


def score(
    plan: Plan, evidence: Evidence, mean_lengths: Values, authority: Values, weights: Weights
) -> Scores:
    w = _for_length(weights, min(plan.length + plan.stop_words, _LONG))
    discounts = np.array(
        [0, w.title_length, w.title_length, w.headings_length, w.body_length, w.links_length]
    )
    zone_weights = np.array([w.site, w.path, w.title, w.headings, 1, w.links])
    worth = zone_weights / (1 - discounts + discounts * (evidence.lengths + 1) / (mean_lengths + 1))

    def earned(counts: Values) -> Values:
        weighted = (np.minimum(counts, _MOST_COUNTED) * worth).sum(-1)
        return np.asarray(weighted / (weighted + w.saturation))

    rarity = word_rarities(plan, w)
    occurrences = evidence.words.sum(1)
    present = occurrences.any(-1)
    parts = {"words": rarity @ earned(_mix([w.inflected, 1, w.capital, w.synonym], evidence.words))}
    if plan.pairs:
        counts = _mix([1, w.reversed_pair, w.near_pair], evidence.pairs)
        parts["pairs"] = pair_rarities(plan, rarity, w) @ earned(counts)
    if plan.patterns:
        parts["exact"] = pattern_rarities(plan, w) @ earned(evidence.patterns.astype(float))

    has = np.ones((len(plan.wants), len(evidence.lengths)), bool)
    for row, want in zip(has, plan.wants, strict=True):
        row[:] = np.any([present[words].all(0) for words in want.options], 0)
    wanted = np.array([want.rarity + 1e-6 for want in plan.wants])
    in_zone = occurrences[[not word.is_stop for word in plan.words]]
    share = np.minimum(in_zone, 1).sum(0) / np.maximum(evidence.lengths, 1)
    allowed = _STUFFED_COUNT + _STUFFED_SHARE * evidence.lengths
    excess = (in_zone / allowed).max((0, 2), initial=1)
    factors = {
        "coverage": (wanted @ has / wanted.sum()) ** w.coverage
        if plan.wants
        else np.ones(len(share)),
        "title": 1 + w.title_match * share[:, Zone.TITLE],
        "site name": 1 + w.site_match * share[:, Zone.SITE],
        "pagerank": 1 + w.pagerank * authority[:, PAGERANK],
        "harmonic": 1 + w.harmonic * authority[:, HARMONIC],
        "stuffing": np.maximum(1 / excess, 0.25),
    }
    return Scores(parts, factors, has)


def word_rarities(plan: Plan, weights: Weights) -> Values:
    repeats_count = plan.length >= _LONG
    return np.array(
        [
            word.rarity
            * (weights.stop_word if word.is_stop else 1)
            * (word.repeats if repeats_count else 1)
            for word in plan.words
        ]
    )


def pair_rarities(plan: Plan, words: Values, weights: Weights) -> Values:
    return np.array(
        [weights.pair * (words[first] * words[second]) ** 0.5 for first, second in plan.pairs]
    )


def pattern_rarities(plan: Plan, w: Weights) -> Values:
    return np.array(
        [
            p.rarity * (w.dotted_name if p.is_dotted else w.identifier if p.name else w.phrase)
            for p in plan.patterns
        ]
    )


def _mix(worth: Sequence[float], counts: NDArray[np.intp]) -> Values:
    """Sum the second axis with these weights."""
    features, kinds, candidates, zones = counts.shape
    mixed = np.array(worth) @ counts.reshape(features, kinds, candidates * zones)
    return np.asarray(mixed).reshape(features, candidates, zones)


@lru_cache(maxsize=64)
def _for_length(weights: Weights, length: int) -> Weights:
    longness = max(length - _SHORT, 0) / (_LONG - _SHORT)
    names = [f.name.removeprefix("long_") for f in fields(weights) if f.name.startswith("long_")]
    blended = {
        name: (1 - longness) * getattr(weights, name) + longness * getattr(weights, f"long_{name}")
        for name in names
    }
    return replace(weights, **blended)
