"""The JSON API."""

from flask import Blueprint, Response, request

from webapp.access import Who, allow, reader
from webapp.asking import Asked, parse
from webapp.backend import backend
from webapp.replies import json_reply

blueprint = Blueprint("api", __name__)


@blueprint.get("/api/search")
@allow(Who.SEARCHERS)
def search() -> Response:
    return json_reply(backend().searcher.search(parse(request.args, Asked).request(reader())))


@blueprint.get("/healthz")
@allow(Who.ANYONE, cost=0)
def health() -> Response:
    """A worker takes requests only once it has opened the index."""
    return json_reply({"status": "ok"})
