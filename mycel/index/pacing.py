"""When the indexer publishes, brings link texts up to date, and ranks."""

import time
from collections.abc import Callable

from mycel.graph.authority import Authority
from mycel.graph.priors import priors_path
from mycel.index import ranks
from mycel.index.writer import IndexWriter
from mycel.node import Node
from mycel.userfiles import stamp_of

# Up to this size ranking takes under a second, and follows every change.
_CHEAP_TO_RANK = 20_000
# Beyond it, waiting for this share to change keeps the total cost in step with the node's size.
_CHANGE_TO_RANK = 0.2
_SOONEST_RANK_SECONDS = 15


class Pace:
    """Repeats work as often as it can while leaving three quarters of the time for the rest."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest, self._longest = shortest, longest
        self._due = 0.0

    def run_if_due(self, work: Callable[[], None]) -> None:
        if (start := time.monotonic()) >= self._due:
            work()
            end = time.monotonic()
            self._due = end + min(max(3 * (end - start), self._shortest), self._longest)


class Ranker:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._ranked = time.monotonic()

    def while_running(self, writer: IndexWriter) -> None:
        waited = time.monotonic() - self._ranked
        if waited > self._node.config.index.rank_interval:
            self._rank_if_changed(writer, 0)
        elif waited > _SOONEST_RANK_SECONDS:
            self._rank_if_changed(writer, _CHANGE_TO_RANK)

    def at_the_end(self, writer: IndexWriter) -> None:
        is_cheap = writer.totals["documents"] <= _CHEAP_TO_RANK
        self._rank_if_changed(writer, 0 if is_cheap else _CHANGE_TO_RANK)

    def _rank_if_changed(self, writer: IndexWriter, share: float) -> None:
        ranked_at = Authority(writer.generation.path).stamp()[:1]
        has_new_priors = stamp_of(priors_path(self._node))[:1] > ranked_at
        if has_new_priors or writer.totals["unranked"] > share * max(writer.totals["documents"], 1):
            writer.commit()
            ranks.rank(self._node, writer.generation)
            writer.totals["unranked"] = 0
            writer.commit()
            self._ranked = time.monotonic()
