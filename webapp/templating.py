"""What every template may use."""

import zlib
from functools import cache
from pathlib import Path

from flask import Flask, request

from webapp.access import is_owner
from webapp.backend import backend
from webapp.spans import pieces


def install(app: Flask) -> None:
    jinja = app.jinja_env
    jinja.trim_blocks = jinja.lstrip_blocks = True
    jinja.globals.update(asset=asset, is_owner=is_owner, csrf=csrf, pieces=pieces)


def csrf() -> str:
    return backend().owner.keys.csrf if is_owner() else ""


def asset(name: str) -> str:
    """The address changes with the file, so browsers may keep it for good."""
    return f"{request.script_root}/static/{name}?v={_checksum(name):x}"


@cache
def _checksum(name: str) -> int:
    return zlib.crc32((Path(__file__).with_name("static") / name).read_bytes())
