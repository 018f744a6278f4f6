"""What the holder of the indexer's lock does: choose a generation, fill it, rank it."""

import logging
import time
from collections.abc import Callable
from contextlib import closing

from mycel.graph.authority import Authority
from mycel.graph.priors import priors_path
from mycel.index import generations, ranks
from mycel.index.feed import Feed
from mycel.index.generations import Generation, Summary
from mycel.index.pipeline import Pipeline
from mycel.index.requests import carrying_out, requested_engine
from mycel.index.workers import Extractor, Limits, LocalWorkers
from mycel.index.writer import IndexWriter
from mycel.node import Node
from mycel.store.catalog import IDENTITY, INDEX_QUEUE, PAGES_STORED
from mycel.store.store import Store
from mycel.text.analysis import ANALYSIS_VERSION
from mycel.text.places import Places
from mycel.userfiles import stamp_of

log = logging.getLogger(__name__)

Progress = Callable[[int, int | None], None]

# Up to this size ranking takes under a second, and follows every change.
_CHEAP_TO_RANK = 20_000
# Beyond it, waiting for this share to change keeps the total cost in step with the node's size.
_CHANGE_TO_RANK = 0.2
_MANY_PAGES = 2000
_IDLE_WORKER_SECONDS = 60


class Session:
    def __init__(
        self,
        node: Node,
        should_stop: Callable[[], bool],
        progress: Progress | None = None,
        extractor: Extractor | None = None,
        expected_pages: int = 0,
    ) -> None:
        settings = node.config.index
        self._node = node
        self._should_stop = should_stop
        self._progress = progress
        self._expected_pages = expected_pages
        self._store = Store(node)
        self._extractor = extractor or LocalWorkers(
            settings.workers,
            Limits(settings.page_seconds, settings.worker_memory),
            many_pages=self._pages() > _MANY_PAGES,
        )
        self._feed = Feed(self._store)
        self._pipeline: Pipeline | None = None
        self._blocks_seen: Places | None = None
        self._done = 0
        self._last_read = self._ranked = time.monotonic()
        self._publishing, self._relinking = _Pace(0.5, 10), _Pace(15, 600)
        self._store.shards.recover()

    def step(self) -> bool:
        """One round for a running node. False if there was nothing to read."""
        pipeline = self._current()
        count = pipeline.read(follow_queue=True, interrupted=self._needs_attention)
        if count:
            self._last_read = time.monotonic()
        elif time.monotonic() - self._last_read > _IDLE_WORKER_SECONDS:
            self._extractor.close()
        if pipeline.writer.pending:
            self._publishing.run_if_due(pipeline.publish)
        return bool(count)

    def tidy(self) -> None:
        """The slower upkeep of a running node: link texts and ranks, each when it is due."""
        pipeline = self._current()
        self._relinking.run_if_due(lambda: self._relink(pipeline))
        waited = time.monotonic() - self._ranked
        is_due = waited > self._node.config.index.rank_interval
        self._rank_if_changed(
            pipeline, 0 if is_due else _CHANGE_TO_RANK if waited > 15 else float("inf")
        )

    def _relink(self, pipeline: Pipeline) -> None:
        if pipeline.writer.graph.has_changes():
            pipeline.writer.queue_changed_links()
            pipeline.writer.commit()

    def finish(self) -> None:
        """Leave nothing undone."""
        while True:
            pipeline = self._current()
            pipeline.read(follow_queue=True, interrupted=self._needs_attention)
            if self._should_stop() or not self._needs_attention():
                break
        self._complete(pipeline)

    def _complete(self, pipeline: Pipeline) -> None:
        self._extractor.close()
        writer = pipeline.writer
        if writer.pending or writer.graph.has_changes():
            pipeline.publish_all()
        if not self._should_stop():
            self._rank_if_changed(
                pipeline, _CHANGE_TO_RANK * (writer.totals["documents"] > _CHEAP_TO_RANK)
            )

    def _rank_if_changed(self, pipeline: Pipeline, share: float) -> None:
        writer = pipeline.writer
        ranked_at = Authority(writer.generation.path).stamp()[:1]
        has_new_priors = stamp_of(priors_path(self._node))[:1] > ranked_at
        if has_new_priors or writer.totals["unranked"] > share * max(writer.totals["documents"], 1):
            writer.commit()
            ranks.rank(self._node, writer.generation)
            writer.totals["unranked"] = 0
            writer.commit()
            self._ranked = time.monotonic()

    def _current(self) -> Pipeline:
        """The pipeline of the generation that searches use, made or rebuilt first if need be."""
        if self._pipeline is None or self._is_outdated(self._pipeline.writer.generation):
            self._close_pipeline()
            generation = generations.current(self._node)
            if generation is None or self._is_outdated(generation):
                with carrying_out(self._node):
                    self._pipeline = self._rebuild()
            else:
                generations.discard_others(self._node)
                self._pipeline = self._open(generation, generations.summary(self._node))
        if self._store.exclusions.snapshot().blocked is not self._blocks_seen:
            self._queue_changed_blocks(self._pipeline.writer.generation)
        return self._pipeline

    def _needs_attention(self) -> bool:
        return (
            self._pipeline is None
            or self._is_outdated(self._pipeline.writer.generation)
            or self._store.exclusions.snapshot().blocked is not self._blocks_seen
        )

    def _is_outdated(self, generation: Generation) -> bool:
        summary = generation.summary()
        return (
            summary is None
            or requested_engine(self._node) is not None
            or not self._is_compatible(summary)
            or self._wanted_engine(summary.engine) not in (summary.engine, summary.chosen_over)
        )

    def _is_compatible(self, summary: Summary) -> bool:
        identity = self._store.catalog.counter(IDENTITY)
        return (summary.analysis, summary.catalog) == (ANALYSIS_VERSION, identity)

    def _wanted_engine(self, in_use: str) -> str:
        settings = self._node.config.index
        if settings.engine != "auto":
            return settings.engine
        return "tantivy" if self._pages() > settings.tantivy_above else in_use

    def _pages(self) -> int:
        return max(self._store.catalog.counter(PAGES_STORED), self._expected_pages)

    def _rebuild(self) -> Pipeline:
        """Fill a new generation beside the old one, resuming an interrupted rebuild."""
        old = generations.summary(self._node)
        wanted = self._wanted_engine(old.engine)
        engine = requested_engine(self._node) or wanted
        identity = self._store.catalog.counter(IDENTITY)
        summary = Summary(engine, ANALYSIS_VERSION, identity, wanted if engine != wanted else "")
        generation = self._unfinished(engine) or generations.create(self._node)
        generations.discard_others(self._node, keep=generation)
        self._blocks_seen = None
        pipeline = self._pipeline = self._open(generation, summary)
        self._queue_changed_blocks(generation)
        if old.pages or requested_engine(self._node) is not None:
            log.info("Rebuilding the index on %s; searches use the old one meanwhile.", engine)
            pipeline.read(follow_queue=False)
            self._complete(pipeline)
        if self._should_stop():
            raise Stopped
        # With nothing to replace, a generation serves at once, and pages appear as they are read.
        generations.make_current(self._node, generation)
        return pipeline

    def _unfinished(self, engine: str) -> Generation | None:
        in_use = generations.current(self._node)
        for generation in generations.others(self._node):
            summary = generation.summary()
            is_newer = in_use is None or generation.path > in_use.path
            if is_newer and summary and summary.engine == engine and self._is_compatible(summary):
                return generation
        return None

    def _open(self, generation: Generation, summary: Summary) -> Pipeline:
        writer = IndexWriter(generation, summary)
        self._done = 0
        return Pipeline(writer, self._feed, self._extractor, self._should_stop, self._report)

    def _queue_changed_blocks(self, generation: Generation) -> None:
        self._blocks_seen = self._store.exclusions.snapshot().blocked
        if changed := generation.changed_blocks(self._blocks_seen):
            self._feed.queue_places(changed)
        generation.note_blocks(self._blocks_seen)

    def _report(self, pages: int) -> None:
        self._done += pages
        if self._progress and (pipeline := self._pipeline):
            queued = self._store.catalog.counter(INDEX_QUEUE) - pipeline.unacknowledged
            self._progress(self._done, self._done + pipeline.left_to_walk + max(queued, 0))

    def _close_pipeline(self) -> None:
        if self._pipeline:
            writer, self._pipeline = self._pipeline.writer, None
            writer.close()

    def close(self) -> None:
        with closing(self._store), closing(self._extractor):
            self._close_pipeline()


class Stopped(Exception):
    """The session was told to stop in the middle of a rebuild, which the next one resumes."""


class _Pace:
    """Repeats work as often as it can while leaving three quarters of the time for the rest."""

    def __init__(self, shortest: float, longest: float) -> None:
        self._shortest, self._longest = shortest, longest
        self._due = 0.0

    def run_if_due(self, work: Callable[[], None]) -> None:
        if (start := time.monotonic()) >= self._due:
            work()
            end = time.monotonic()
            self._due = end + min(max(3 * (end - start), self._shortest), self._longest)
