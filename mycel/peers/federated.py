"""One search of this node and its peers together."""

import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from msgspec import field
from msgspec.structs import asdict, replace

from mycel.peers.control import PeerAnswer, Reply
from mycel.peers.verdicts import Claim, Verdict, Verdicts
from mycel.search.merge import merge, top_results
from mycel.search.results import MAX_DEPTH, Request, Result, Results

if TYPE_CHECKING:
    from mycel.search.searcher import Searcher

# Asks every peer for its best results to a depth, and calls the function while it waits.
Ask = Callable[[Request, int, Callable[[], None]], list[PeerAnswer]]


class PeerResult(Result):
    """A result that a peer sent. Its `source` is the peer's name, or else its id."""

    peer: str = ""
    claim: str = ""  # names this result to `PeerClient.verdicts` and `PeerClient.verify`
    verdict: Verdict = Verdict.UNCHECKED


class FederatedResults(Results):
    peers: list[Reply] = field(default_factory=list)


class FederatedSearch:
    def __init__(self, searcher: "Searcher", verdicts: Verdicts, ask: Ask) -> None:
        self._searcher = searcher
        self._verdicts = verdicts
        self._ask = ask

    def run(self, request: Request, *, with_local: bool) -> tuple[FederatedResults, list[Claim]]:
        """The page, and what peers claim on it."""
        started = time.perf_counter()
        found = self._as_typed(request, with_local)
        everyone_answered = all(reply.answered for reply in found.peers)
        if not found.total and found.suggestion and request.correct:
            respelled = replace(request, query=found.suggestion)
            # A second wait for a silent peer would break the deadline.
            again = self._as_typed(respelled, with_local, ask=everyone_answered)
            found = replace(
                again,
                query=found.query,
                suggestion=found.suggestion,
                corrected=True,
                peers=again.peers or found.peers,
            )
        claims = self._attach_verdicts([r for r in found.results if isinstance(r, PeerResult)])
        found.took_ms = round((time.perf_counter() - started) * 1000, 1)
        return found, claims

    def _as_typed(self, request: Request, with_local: bool, ask: bool = True) -> FederatedResults:
        end = request.page * request.limit
        depth = min(end, MAX_DEPTH)
        search_here = cache(lambda: top_results(self._searcher, request, depth))
        answers = self._ask(request, depth, search_here) if ask and request.query.strip() else []
        local = search_here()
        remote = [self._admitted(request.query, answer) for answer in answers]
        merged = merge(self._searcher, request, local.results, remote, with_local=with_local)
        more = any(answer.has_more for answer in answers) or (with_local and local.has_more)
        theirs = sum(answer.reply.total for answer in answers)
        complete = any(not result.missing for results in remote for result in results)
        return FederatedResults(
            query=local.query,
            page=request.page,
            total=theirs + (local.total if with_local else 0),
            took_ms=0,
            suggestion=None if complete else local.suggestion,
            results=merged[end - request.limit : depth],
            has_more=end < MAX_DEPTH and (more or len(merged) > end),
            peers=[answer.reply for answer in answers],
        )

    def _admitted(self, query: str, answer: PeerAnswer) -> list[Result]:
        """A peer's list without what this node's operators, blocks and verdicts rule out."""
        if not answer.results:
            return []
        peer = answer.reply
        hidden = self._verdicts.hidden(peer.id, [result.url for result in answer.results])
        admitted: list[Result] = [
            PeerResult(**asdict(result) | {"source": peer.name}, peer=peer.id)
            for result in answer.results
            if result.url not in hidden
            and self._searcher.admits(query, result.url, result.title, result.language, result.date)
        ]
        peer.total -= len(answer.results) - len(admitted)
        return admitted

    def _attach_verdicts(self, shown: list[PeerResult]) -> list[Claim]:
        claims = [Claim(r.peer, r.url, r.digest, r.title, r.snippet) for r in shown]
        known = self._verdicts.of([claim.id for claim in claims]) if claims else {}
        for result, claim in zip(shown, claims, strict=True):
            result.claim = claim.id
            result.verdict = known[result.claim]
        return claims
