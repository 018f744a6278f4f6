"""Adding, pausing and removing the sites to crawl."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue

from mycel.errors import MycelError
from webapp.asking import parse
from webapp.backend import backend
from webapp.console.forms import Listing, done, field
from webapp.console.progress import crawler_is_running, newest_sites

blueprint = Blueprint("sites", __name__, url_prefix="/sites")

_SETTINGS = ("scope", "delay", "max_pages", "audience")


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
