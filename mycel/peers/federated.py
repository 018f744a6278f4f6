"""One search of this node and its peers together."""

import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from msgspec import field
from msgspec.structs import asdict, replace

from mycel.peers.control import AskPeers, PeerAnswer, Reply
from mycel.peers.verdicts import Claim, Verdict, Verdicts
from mycel.search.appearance import Appearance
from mycel.search.merge import Ranked, merge, top_results
from mycel.search.results import MAX_DEPTH, MAX_QUERY_CHARACTERS, Request, Result, Results

if TYPE_CHECKING:
    from mycel.search.searcher import Searcher

_DEEPENING = 3

# Asks every peer, and calls the function while it waits.
Ask = Callable[[AskPeers, Callable[[], object]], list[PeerAnswer]]


class PeerResult(Result):
    """A result that a peer sent. Its `source` is the peer's name, or else its id."""

    peer: str = ""
    claim: str = ""  # names this result to `PeerClient.verdicts` and `PeerClient.verify`
    verdict: Verdict = Verdict.UNCHECKED


class FederatedResults(Results):
    peers: list[Reply] = field(default_factory=list)


class FederatedSearch:
    """Made for one request. However often it asks the peers, one deadline covers it all."""

    def __init__(self, searcher: "Searcher", verdicts: Verdicts, ask: Ask, seconds: float) -> None:
        self._searcher = searcher
        self._verdicts = verdicts
        self._ask = ask
        self._started = time.monotonic()
        self._deadline = self._started + seconds

    def run(self, request: Request, *, with_local: bool) -> tuple[FederatedResults, list[Claim]]:
        """The page, and what peers claim on it."""
        found = self._as_typed(request, with_local)
        if not found.results and not found.total and found.suggestion and request.correct:
            again = self._as_typed(replace(request, query=found.suggestion), with_local)
            found = replace(again, query=found.query, suggestion=found.suggestion, corrected=True)
        claims = self._attach_verdicts([r for r in found.results if isinstance(r, PeerResult)])
        found.took_ms = round((time.monotonic() - self._started) * 1000, 1)
        return found, claims

    def _as_typed(self, request: Request, with_local: bool) -> FederatedResults:
        """Filters and folding thin the lists out, so ask for more until the page is settled."""
        depth = min(request.page * request.limit, MAX_DEPTH)
        found, starved = self._to_depth(request, depth, with_local)
        while starved and depth < MAX_DEPTH and time.monotonic() < self._deadline:
            depth = min(_DEEPENING * depth, MAX_DEPTH)
            deeper, starved = self._to_depth(request, depth, with_local)
            if _answered(deeper) < _answered(found):
                break
            found = deeper
        return found

    def _to_depth(
        self, request: Request, depth: int, with_local: bool
    ) -> tuple[FederatedResults, bool]:
        search_here = cache(lambda: top_results(self._searcher, request, depth))
        seconds = max(0, self._deadline - time.monotonic())
        question = AskPeers(request.query, depth, request.by_date, seconds)
        is_askable = request.query.strip() and len(request.query) <= MAX_QUERY_CHARACTERS
        answers = self._ask(question, search_here) if is_askable else []
        local = search_here()
        remote = [Ranked(self._admitted(request.query, a), a.has_more) for a in answers]
        end = request.page * request.limit
        merged = merge(
            Ranked(local.results, local.has_more),
            remote,
            Appearance(request.query).score,
            min(end, MAX_DEPTH),
            by_date=request.by_date,
            with_local=with_local,
        )
        is_word_known = any(not result.missing for ranked in remote for result in ranked.results)
        found = FederatedResults(
            query=local.query,
            page=request.page,
            total=sum(answer.reply.total for answer in answers) + (local.total * with_local),
            took_ms=0,
            suggestion=None if is_word_known else local.suggestion,
            results=merged.results[end - request.limit :],
            has_more=merged.has_more and end < MAX_DEPTH,
            peers=[answer.reply for answer in answers],
        )
        if local.total and not with_local:
            found.suggestion = None  # the local page did not switch to it either
        return found, merged.starved

    def _admitted(self, query: str, answer: PeerAnswer) -> list[Result]:
        """A peer's list without what this node's operators, blocks and verdicts rule out."""
        if not answer.results:
            return []
        peer = answer.reply
        hidden = self._verdicts.hidden(peer.id, [result.url for result in answer.results])
        admitted: list[Result] = [
            PeerResult(**asdict(replace(result, source=peer.name)), peer=peer.id)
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


def _answered(found: FederatedResults) -> int:
    return sum(reply.answered for reply in found.peers)
