"""Erases pages from everything a node keeps, and keeps every source from bringing them back."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import select

from mycel.errors import MycelError
from mycel.frontier import seeds, tables
from mycel.index import generations
from mycel.index.requests import request_rebuild
from mycel.search.visits import Visits
from mycel.store import ledger
from mycel.store.erase import delete_captures, scrub, seal_open_shards, wipe_log
from mycel.store.frontier_schema import crawl_hosts, frontier, robots_files
from mycel.store.rewrite import upkeep
from mycel.store.schema import captures, pages
from mycel.store.site_lists import place_named
from mycel.store.store import Store
from mycel.text.places import Place, Places, host_scopes
from mycel.text.urls import normalize

QUICK_TO_REBUILD = 20_000

Target = str | Place  # a normalised URL, or a site


class Erased(NamedTuple):
    pages: int
    captures: int


def pages_named(typed: str) -> list[str]:
    """The page that a person means, over HTTP and over HTTPS."""
    typed = typed.strip()
    if "/" not in typed:
        raise MycelError(
            f"{typed!r} could mean a site or its front page. For the whole site add --site; "
            f"for the front page write https://{typed}/."
        )
    url = normalize(typed if "://" in typed else f"https://{typed}")
    if url is None:
        raise MycelError(f"{typed!r} is not a web address.")
    address = url.partition("://")[2]
    return list(filter(None, (normalize(f"{scheme}://{address}") for scheme in ("http", "https"))))


def targets_named(typed: Iterable[str], *, sites: bool) -> list[Target]:
    if sites:
        return [place_named(text) for text in typed]
    return [url for text in typed for url in pages_named(text)]


def forget(store: Store, targets: Sequence[Target]) -> Erased:
    """The decision is written first, so the pages leave the results at once, and a run that is
    cut short is finished by repeating it or by `check --repair`."""
    store.exclusions.set_forgotten(add=targets)
    urls = {target for target in targets if isinstance(target, str)}
    places = Places(target for target in targets if isinstance(target, Place))
    for seed in seeds.list_seeds(store.node):
        if places.covering(seed.url) or (seed.url in urls and seed.scope is seeds.Scope.PAGE):
            seeds.remove(store.node, seed.url)
    with upkeep(store):
        seal_open_shards(store)  # so no batch that was admitted earlier is still on its way
        with store.catalog.read() as connection:
            found = ledger.page_ids(connection, urls) | _pages_in(store, places)
        ids = set(found.values())
        Visits(store.node).forget({*urls, *found})
        deleted = sum(
            delete_captures(store, captures.c.page_id.in_(batch))
            for batch in ledger.in_batches(ids)
        )
        with store.catalog.write() as connection:
            tables.erase(connection, urls)
        erase_from_frontier(store, lambda url: bool(places.covering(url)), _touches(places))
        scrub(store)
    wipe_log(store)
    # An engine only marks a page as deleted, and keeps its words until it next merges.
    if ids and 0 < (held := generations.summary(store.node)).pages <= QUICK_TO_REBUILD:
        request_rebuild(store.node, held.engine)
    return Erased(len(ids), deleted)


def _touches(places: Places) -> Callable[[str], bool]:
    names = {place.host for place in places}
    return lambda host: not names.isdisjoint(host_scopes(host))


def _pages_in(store: Store, places: Places) -> dict[str, int]:
    if not places:
        return {}
    with store.catalog.read() as connection:
        hosts = filter(_touches(places), connection.scalars(select(pages.c.host).distinct()).all())
        return {
            url: page_id
            for host in hosts
            for page_id, url in connection.execute(
                select(pages.c.id, pages.c.url).where(pages.c.host == host)
            )
            if places.covering(url)
        }


def erase_from_frontier(
    store: Store, is_erased: Callable[[str], bool], on_host: Callable[[str], bool]
) -> None:
    with store.catalog.read() as connection:
        hosts = connection.execute(select(crawl_hosts.c.id, crawl_hosts.c.name)).all()
    for host_id, name in (host for host in hosts if on_host(host.name)):
        with store.catalog.write() as connection:
            queued = connection.scalars(select(frontier.c.url).where(frontier.c.host_id == host_id))
            tables.erase(connection, list(filter(is_erased, queued)))
            origins = [f"http://{name}", f"https://{name}"]
            if is_erased(f"{origins[0]}/") and is_erased(f"{origins[0]}/robots.txt"):
                connection.execute(robots_files.delete().where(robots_files.c.origin.in_(origins)))
                connection.execute(crawl_hosts.delete().where(crawl_hosts.c.id == host_id))
