"""Puts a query to every peer at once, under a deadline."""

from collections.abc import Iterable

import trio

from mycel.peers.contact import Contact
from mycel.peers.control import AskPeers, PeerAnswer, Reply
from mycel.peers.protocol import QUERY, Hits, PeerError, Search

_MOST_BELIEVED = 10**9


async def ask_all(contacts: Iterable[Contact], question: AskPeers) -> list[PeerAnswer]:
    """One answer for each peer, in the roster's order; it says why, if the peer gave none."""
    answers = []
    with trio.move_on_after(question.seconds):
        async with trio.open_nursery() as tasks:
            for contact in contacts:
                peer = contact.peer
                problem = "muted" if peer.muted else "no answer by the deadline"
                answers.append(PeerAnswer(Reply(peer.id, peer.label, False, problem)))
                if not peer.muted and peer.id not in question.without:
                    tasks.start_soon(_ask, contact, question, answers[-1])
    return answers


async def _ask(contact: Contact, question: AskPeers, answer: PeerAnswer) -> None:
    started, reply = trio.current_time(), answer.reply
    try:
        async with (await contact.link()).channel(QUERY) as channel:
            search = Search(question.query, question.depth, question.by_date)
            hits: Hits = await channel.ask(search, Hits)
    except PeerError as error:
        reply.problem = str(error)
    else:
        answer.results = hits.results(question.depth)
        answer.has_more = hits.more and bool(hits.hits)
        refused = len(hits.hits) - len(answer.results)
        reply.answered, reply.problem = True, ""
        reply.total = (
            max(len(answer.results), min(hits.total, _MOST_BELIEVED) - refused)
            if answer.results
            else 0
        )
    finally:
        reply.took_ms = round((trio.current_time() - started) * 1000, 1)
        contact.totals.unanswered += not reply.answered
