"""How far the crawl of each site has come, for the console and the owner's front page."""

from typing import TYPE_CHECKING, NamedTuple

from mycel.monitoring.presence import running
from mycel.text.urls import host_of
from webapp.backend import backend

if TYPE_CHECKING:
    from mycel.frontier.report import HostReport
    from mycel.frontier.seeds import Seed

_SITES_WATCHED = 4


class Site(NamedTuple):
    seed: "Seed"
    host: "HostReport | None"
    problem: str | None  # why it has given no page

    @property
    def state(self) -> str:
        if self.seed.paused:
            return "paused"
        if self.problem:
            return "no pages"
        if not self.host or not self.host.fetched:
            return "starting"
        if self.host.waiting_until:
            return "waiting"
        if self.host.queued and self.host.fetched >= self.host.budget:
            return "at its limit"
        return "crawling" if self.host.queued else "up to date"


class Progress(NamedTuple):
    sites: tuple[Site, ...] = ()
    crawling: bool = False
    indexing: bool = False


def watched_progress() -> Progress:
    """The newest sites that are being crawled; or, until the node has a page, any."""
    from mycel.store.catalog import INDEX_QUEUE, PAGES_STORED

    catalog, crawling = backend().store.catalog, crawler_is_running()
    sites, _ = newest_sites(slice(0, _SITES_WATCHED))
    if catalog.counter(PAGES_STORED):
        sites = [site for site in sites if crawling and site.state in ("starting", "crawling")]
    return Progress(tuple(sites), crawling, catalog.counter(INDEX_QUEUE) > 0)


def newest_sites(rows: slice) -> tuple[list[Site], bool]:
    """Some of the seeds, the last added first, and whether more follow."""
    from mycel.frontier.report import host_reports
    from mycel.frontier.seeds import list_seeds
    from mycel.frontier.why import why_nothing_from

    store = backend().store
    every = list_seeds(store.node)[::-1]
    seeds = every[rows]
    names = [host_of(seed.addresses[-1]) for seed in seeds]
    hosts = {host.name: host for host in host_reports(store, names)}
    problems = why_nothing_from(store, seeds)
    sites = [
        Site(seed, hosts.get(name), problems.get(seed.url))
        for seed, name in zip(seeds, names, strict=True)
    ]
    return sites, len(every) > rows.stop


def crawler_is_running() -> bool:
    return any(process.service == "crawler" for process in running(backend().node))
