"""Harmonic centrality and PageRank over arrays of edges.

Nodes are numbered from 0, and edge `i` leads from `sources[i]` to `targets[i]`. Repeated edges
count once and loops not at all.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ids = NDArray[np.integer[Any]]
Scores = NDArray[np.float64]
Bits = NDArray[np.uint64]

SEARCHES_PER_PASS = 64
MIN_SAMPLE = 256
# Edges and nodes that all passes together may cover before sources are sampled.
EXACT_WORK = 40_000_000
PAGERANK_TOLERANCE = 1e-10
PAGERANK_MAX_ROUNDS = 200


def harmonic(
    node_count: int,
    sources: ArrayLike,
    targets: ArrayLike,
    groups: ArrayLike | None = None,
    sample: int | None = None,
) -> Scores:
    """For each node, the sum of 1 / distance from every other node that can reach it.

    `groups` numbers each node's group from 0. A group then counts once, from its nearest member,
    and gives its own members nothing.

    Direct links are always counted exactly. Longer paths are estimated from `sample` groups, the
    same ones each time; by default that is all of them unless the graph is large.
    """
    graph = _Graph(node_count, *_distinct(node_count, sources, targets))
    group = (
        np.arange(node_count, dtype=np.int32) if groups is None else np.asarray(groups, np.int32)
    )
    scores, linking = _direct_links(graph, group)
    if sample is None:
        passes = EXACT_WORK // (len(graph.targets) + node_count + 1)
        sample = max(MIN_SAMPLE, passes * SEARCHES_PER_PASS)
    chosen = np.random.default_rng(0).permutation(linking)[:sample]
    for start in range(0, len(chosen), SEARCHES_PER_PASS):
        batch = chosen[start : start + SEARCHES_PER_PASS]
        bit_of_group = np.zeros(group.max() + 1, np.uint64)
        bit_of_group[batch] = np.uint64(1) << np.arange(len(batch), dtype=np.uint64)
        for distance, nodes, bits in graph.spread(bit_of_group[group]):
            if distance > 1:
                scores[nodes] += np.bitwise_count(bits) * (len(linking) / len(chosen) / distance)
    return scores


def pagerank(
    node_count: int,
    sources: ArrayLike,
    targets: ArrayLike,
    damping: float = 0.85,
    teleport: ArrayLike | None = None,
) -> Scores:
    """The share of time that a random surfer spends on each node; the shares sum to 1.

    `teleport` weighs where the surfer lands on a jump or after a dead end. The default is evenly.
    """
    if not node_count:
        return np.zeros(0)
    landing = np.ones(node_count) if teleport is None else np.array(teleport, np.float64)
    if not landing.sum() > 0:
        raise ValueError("teleport must give some node a positive weight")
    landing /= landing.sum()
    tails, heads = _distinct(node_count, sources, targets)
    heads = heads.astype(np.intp)
    degree = np.bincount(tails, minlength=node_count)
    share = damping / np.maximum(degree, 1)
    ranks = landing
    for _ in range(PAGERANK_MAX_ROUNDS):
        passed = np.bincount(heads, np.repeat(ranks * share, degree), node_count)
        previous, ranks = ranks, passed + (1 - passed.sum()) * landing
        if np.abs(ranks - previous).sum() < PAGERANK_TOLERANCE:
            break
    return ranks


class _Graph:
    """Runs 64 breadth-first searches at once, one in each bit of a machine word."""

    def __init__(self, node_count: int, sources: Ids, targets: Ids) -> None:
        self.node_count, self.sources, self.targets = node_count, sources, targets
        self._degree = np.bincount(sources, minlength=node_count)
        self._ends = np.cumsum(self._degree)
        in_degree = np.bincount(targets, minlength=node_count)
        self._linked = np.flatnonzero(in_degree)
        self._in_starts = (np.cumsum(in_degree) - in_degree)[self._linked]
        self._in_sources = _sorted_pairs(targets, sources)[1].astype(np.intp)

    def spread(self, seen: Bits) -> Iterator[tuple[int, Ids, Bits]]:
        """Each distance, the nodes first reached there, and which searches reached them."""
        nodes: Ids = np.flatnonzero(seen)
        bits = seen[nodes]
        for distance in count(1):
            narrow = self._degree[nodes].sum() * 16 < len(self.targets)
            nodes, bits = self._push(nodes, bits) if narrow else self._pull(nodes, bits)
            bits &= ~seen[nodes]
            fresh = np.flatnonzero(bits)
            if not len(fresh):
                return
            nodes, bits = nodes[fresh], bits[fresh]
            seen[nodes] |= bits
            yield distance, nodes, bits

    def _push(self, nodes: Ids, bits: Bits) -> tuple[Ids, Bits]:
        """Follow only the frontier's edges, so that a long chain stays cheap."""
        degree = self._degree[nodes]
        edges = np.repeat(self._ends[nodes] - np.cumsum(degree), degree) + np.arange(degree.sum())
        reached, slots = np.unique(self.targets[edges], return_inverse=True)
        merged = np.zeros(len(reached), np.uint64)
        np.bitwise_or.at(merged, slots, np.repeat(bits, degree))
        return reached, merged

    def _pull(self, nodes: Ids, bits: Bits) -> tuple[Ids, Bits]:
        """Sweep all edges in order, which is faster once the frontier is wide."""
        frontier = np.zeros(self.node_count, np.uint64)
        frontier[nodes] = bits
        return self._linked, np.bitwise_or.reduceat(frontier[self._in_sources], self._in_starts)


def _direct_links(graph: _Graph, group: Ids) -> tuple[Scores, Ids]:
    """How many other groups link to each node, and the groups that link outside themselves."""
    outward = group[graph.sources] != group[graph.targets]
    givers, takers = _sorted_pairs(group[graph.sources[outward]], graph.targets[outward])
    counts = np.bincount(takers, minlength=graph.node_count).astype(np.float64)
    return counts, np.flatnonzero(np.bincount(givers))


def _distinct(node_count: int, sources: ArrayLike, targets: ArrayLike) -> tuple[Ids, Ids]:
    tails, heads = np.asarray(sources, np.int32), np.asarray(targets, np.int32)
    for ends in (tails, heads):
        if len(ends) and not 0 <= ends.min() <= ends.max() < node_count:
            raise ValueError(f"an edge names a node outside the {node_count} given")
    proper = tails != heads
    return _sorted_pairs(tails[proper], heads[proper])


def _sorted_pairs(first: Ids, second: Ids) -> tuple[Ids, Ids]:
    """The distinct pairs in order. Packed into one word each, they sort in place."""
    packed = first.astype(np.int64)
    packed <<= 32
    packed |= second
    packed.sort()
    new = np.ones(len(packed), bool)
    new[1:] = packed[1:] != packed[:-1]
    packed = packed[new]
    return (packed >> 32).astype(np.int32), packed.astype(np.int32)
