"""Merges peers' ranked lists with this node's own, trusting none of their scores."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mycel.search.results import MAX_LIMIT, Request, Result, Results

if TYPE_CHECKING:
    from mycel.search.searcher import Searcher


def top_results(searcher: "Searcher", request: Request, depth: int) -> Results:
    """This node's first `depth` results for the query as typed, on one page."""
    request = replace(request, page=1, limit=min(depth, MAX_LIMIT), correct=False)
    first = last = searcher.search(request)
    results = list(first.results)
    while last.has_more and len(results) < depth:
        request = replace(request, page=request.page + 1)
        last = searcher.search(request)
        results += last.results
    return replace(first, results=results[:depth], has_more=last.has_more or len(results) > depth)


def merge(
    searcher: "Searcher",
    request: Request,
    local: Sequence[Result],
    remote: Sequence[Sequence[Result]],
    *,
    with_local: bool = True,
) -> list[Result]:
    queues = [list(results) for results in ([local] if with_local else []) + list(remote)]
    seen = set() if with_local else {result.url for result in local}
    merged = []
    while queues := [queue for queue in queues if queue]:
        best = max(
            queues, key=lambda q: searcher.judge(request.query, q[0].url, q[0].title, q[0].snippet)
        ).pop(0)
        if best.url not in seen:
            seen.add(best.url)
            merged.append(best)
    return merged
