"""The sites to crawl, and how far each has come."""

from typing import TYPE_CHECKING, NamedTuple

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from mycel.errors import MycelError
from mycel.text.urls import host_of
from webapp.asking import parse
from webapp.backend import backend
from webapp.console.forms import Listing, done, field

if TYPE_CHECKING:
    from mycel.frontier.report import HostReport
    from mycel.frontier.seeds import Seed

blueprint = Blueprint("sites", __name__, url_prefix="/sites")

_SETTINGS = ("scope", "delay", "max_pages", "audience")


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
    from mycel.monitoring.presence import running

    return any(process.service == "crawler" for process in running(backend().node))


@blueprint.get("")
def page() -> str:
    listing = parse(request.args, Listing)
    sites, has_more = newest_sites(listing.rows)
    return render_template(
        "console/sites.html",
        sites=sites,
        listing=listing,
        has_more=has_more,
        defaults=backend().node.config.crawl,
        crawling=crawler_is_running(),
    )


@blueprint.post("/add")
def add() -> ResponseReturnValue:
    from mycel.frontier import seeds

    if not field("url"):
        raise MycelError("Type the address of a site, such as example.org.")
    settings = {name: field(name) or None for name in _SETTINGS}
    [seed] = seeds.add(backend().node, [field("url")], **settings)
    return done(f"Added {seed.url}: {seed.describe()}.")


@blueprint.post("/pause")
def pause() -> ResponseReturnValue:
    from mycel.frontier import seeds

    seeds.pause(backend().node, field("url"))
    return done(f"Paused {field('url')}.")


@blueprint.post("/resume")
def resume() -> ResponseReturnValue:
    from mycel.frontier import seeds

    seeds.pause(backend().node, field("url"), paused=False)
    return done(f"Resumed {field('url')}.")


@blueprint.post("/remove")
def remove() -> ResponseReturnValue:
    from mycel.frontier import seeds

    seeds.remove(backend().node, field("url"))
    return done(f"Removed {field('url')}. Its pages stay until you block or forget them.")
