"""How a change ends: back on the page that asked for it, with a notice."""

from typing import Annotated

from flask import flash, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from msgspec import Meta, Struct

from mycel.errors import MycelError
from webapp.errors import unavailable
from webapp.replies import local_path

ROWS = 50  # on one page of a list

_KEPT_CHARACTERS = 400  # the notice and the form travel in a cookie


class Listing(Struct):
    page: Annotated[int, Meta(ge=1, le=10**6)] = 1

    @property
    def start(self) -> int:
        return (self.page - 1) * ROWS

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + ROWS)


def field(name: str) -> str:
    return request.values.get(name, "").strip()


def done(message: str, *, undo: str = "", kind: str = "good") -> ResponseReturnValue:
    """`undo` is the address of the change that takes this one back."""
    notice = {"text": message[:_KEPT_CHARACTERS], "undo": undo * (len(undo) < _KEPT_CHARACTERS)}
    flash(notice, kind)  # type: ignore[arg-type]
    return redirect(local_path(request.form.get("next"), url_for("console.overview.page")), 303)


def refused(error: MycelError) -> ResponseReturnValue:
    if request.method != "POST":
        return unavailable(error)
    typed = {name: value for name, value in request.form.items() if name not in ("csrf", "next")}
    if len(ascii(typed)) < 3 * _KEPT_CHARACTERS:
        session["typed"] = typed
    return done(str(error), kind="bad")


def retyped(name: str) -> str:
    """What was in this field when its form was just refused."""
    if "typed" not in g:
        g.typed = session.pop("typed", {})
    return str(g.typed.get(name, ""))
