"""A choice among an outline's blocks, narrowed step by step."""

from collections.abc import Iterable
from itertools import accumulate
from operator import mul

from mycel.text.outline import Box


class Sums:
    """A quantity per block, summed over any box in constant time."""

    def __init__(self, values: Iterable[float]) -> None:
        self._running = [0, *accumulate(values)]
        self.total = self._running[-1]

    def __getitem__(self, box: Box) -> float:
        return self._running[box.end] - self._running[box.start]

    def of_each(self, boxes: Iterable[Box]) -> list[float]:
        running = self._running
        return [running[box.end] - running[box.start] for box in boxes]


class Selection(list[bool]):
    """For each block, whether it is still kept."""

    def drop(self, box: Box) -> None:
        self[box.start : box.end] = [False] * box.size

    def within(self, box: Box) -> "Selection":
        after = len(self) - box.end
        return Selection([False] * box.start + self[box.start : box.end] + [False] * after)

    def sums(self, values: Iterable[float]) -> Sums:
        return Sums(map(mul, values, self))
