"""Which generation and engine a node's index should have."""

from mycel.index import generations
from mycel.index.generations import Generation, Summary
from mycel.index.requests import requested_engine
from mycel.store.catalog import IDENTITY, PAGES_STORED
from mycel.store.store import Store
from mycel.text.analysis import ANALYSIS_VERSION


class Choice:
    def __init__(self, store: Store, expected_pages: int) -> None:
        self._node = store.node
        self._catalog = store.catalog
        self._expected_pages = expected_pages

    @property
    def pages(self) -> int:
        return max(self._catalog.counter(PAGES_STORED), self._expected_pages)

    def is_outdated(self, generation: Generation) -> bool:
        summary = generation.summary()
        return (
            summary is None
            or requested_engine(self._node) is not None
            or not self._is_compatible(summary)
            or self._wanted_engine(summary.engine) not in (summary.engine, summary.chosen_over)
        )

    def successor(self) -> tuple[Generation, Summary]:
        """An interrupted rebuild that still suits, or else a new generation."""
        wanted = self._wanted_engine(generations.summary(self._node).engine)
        engine = requested_engine(self._node) or wanted
        identity = self._catalog.counter(IDENTITY)
        summary = Summary(engine, ANALYSIS_VERSION, identity, wanted if engine != wanted else "")
        return self._unfinished(engine) or generations.create(self._node), summary

    def _is_compatible(self, summary: Summary) -> bool:
        identity = self._catalog.counter(IDENTITY)
        return (summary.analysis, summary.catalog) == (ANALYSIS_VERSION, identity)

    def _wanted_engine(self, in_use: str) -> str:
        settings = self._node.config.index
        if settings.engine != "auto":
            return settings.engine
        return "tantivy" if self.pages > settings.tantivy_above else in_use

    def _unfinished(self, engine: str) -> Generation | None:
        in_use = generations.current(self._node)
        for generation in generations.others(self._node):
            summary = generation.summary()
            is_newer = in_use is None or generation.path > in_use.path
            if is_newer and summary and summary.engine == engine and self._is_compatible(summary):
                return generation
        return None
