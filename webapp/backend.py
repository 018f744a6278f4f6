"""The parts of the node that one worker process holds open, and how a view reaches them."""

from functools import cached_property
from typing import TYPE_CHECKING

from flask import current_app

from mycel.node import Node
from mycel.search.searcher import Searcher
from webapp.owner import Owner

if TYPE_CHECKING:
    from mycel.store.store import Store


class Backend:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.web = node.config.web
        self.owner = Owner(node)
        self.searcher = Searcher(node)

    @cached_property
    def store(self) -> "Store":
        """Searching needs no catalog, so only the pages that do pay for loading it."""
        from mycel.store.store import Store

        return Store(self.node)

    def close(self) -> None:
        if "store" in vars(self):
            self.store.close()


def backend() -> Backend:
    held: Backend = current_app.extensions["mycel"]
    return held
