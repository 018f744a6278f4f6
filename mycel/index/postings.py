"""Inverts one field of a batch of entries, by sorting."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

POSITION_TYPE = np.dtype("<u4")

# The entry's number in the batch, how often it has the term, and where.
Posting = tuple[int, int, bytes]


class Inverter:
    def __init__(self) -> None:
        self._numbers: dict[str, int] = defaultdict(count().__next__)
        self._terms = array("I")
        self.lengths: list[int] = []

    def add(self, terms: str) -> None:
        """The next entry's terms."""
        before = len(self._terms)
        self._terms.extend(map(self._numbers.__getitem__, terms.split()))
        self.lengths.append(len(self._terms) - before)

    def postings(self, *, with_positions: bool) -> Iterator[tuple[bytes, list[Posting]]]:
        """Each term and its postings, in the order of the terms' bytes."""
        terms = np.asarray(self._terms)
        order = terms.argsort(kind="stable")
        terms = terms[order]
        entries = np.arange(len(self.lengths), dtype=np.uint32).repeat(self.lengths)[order]
        order -= (np.cumsum(self.lengths) - self.lengths)[entries]
        positions = order.astype(POSITION_TYPE).tobytes() if with_positions else b""
        changes = (terms[1:] != terms[:-1]) | (entries[1:] != entries[:-1])
        bounds = np.concatenate([[0], changes.nonzero()[0] + 1, [len(terms)]])[: len(terms) + 1]
        firsts = terms[bounds[:-1]].searchsorted(np.arange(len(self._numbers) + 1)).tolist()
        holders, size = entries[bounds[:-1]], POSITION_TYPE.itemsize
        for term, number in sorted((term.encode(), n) for term, n in self._numbers.items()):
            first, last = firsts[number], firsts[number + 1]
            ends = bounds[first : last + 1].tolist()
            found = zip(holders[first:last].tolist(), ends, ends[1:], strict=False)
            yield term, [(entry, b - a, positions[size * a : size * b]) for entry, a, b in found]
