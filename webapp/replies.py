"""What the views share in answering: JSON, and addresses that hold behind a proxy."""

from urllib.parse import urlsplit

import msgspec
from flask import Response, request

from webapp.backend import backend


class Problem(msgspec.Struct):
    """Why a request was refused."""

    error: str


def json_reply(value: object, content_type: str = "application/json") -> Response:
    return Response(msgspec.json.encode(value), content_type=content_type)


def absolute(path: str) -> str:
    """The whole address of a path from `url_for`. `web.url` is believed before any header."""
    base = urlsplit(backend().web.url or request.host_url)
    return f"{base.scheme}://{base.netloc}{path}"


def local_path(wanted: str | None, otherwise: str) -> str:
    """`wanted` if it is a path within this app, so that no link can send the owner elsewhere."""
    path = wanted or ""
    inside = path.startswith(f"{request.script_root}/") and path[1:2] not in ("/", "\\")
    return path if inside and path.isprintable() else otherwise
