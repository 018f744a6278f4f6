"""The search page."""

from flask import Blueprint, render_template, request

from webapp.access import Who, allow, reader
from webapp.asking import Asked, parse
from webapp.backend import backend

blueprint = Blueprint("search", __name__)


@blueprint.get("/")
@allow(Who.SEARCHERS)
def page() -> str:
    asked = parse(request.args, Asked)
    if not asked.q.strip():
        return render_template("home.html", asked=asked)
    found = backend().searcher.search(asked.request(reader()))
    return render_template("results.html", asked=asked, found=found)
