"""Sites that the operator prefers or demotes, kept in `preferred.txt` and `demoted.txt`."""

from collections.abc import Sequence
from typing import Literal

from mycel.errors import MycelError
from mycel.node import Node
from mycel.store.exclusions import watch_places
from mycel.text.places import Place, Places
from mycel.userfiles import write_atomically

Standing = Literal["preferred", "demoted"]

FACTORS: dict[Standing, float] = {"preferred": 1.6, "demoted": 0.4}


class Preferences:
    """Follows the files as they change."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.files = {name: watch_places(node.path / f"{name}.txt") for name in FACTORS}

    @property
    def preferred(self) -> list[Place]:
        return list(self.files["preferred"].get())

    def all(self) -> dict[Place, Standing]:
        return {place: name for name, file in self.files.items() for place in file.get()}

    def factors(self, urls: Sequence[str]) -> list[float]:
        """The narrowest place that covers a URL decides."""
        standings = self.all()
        places = Places(standings)
        return [FACTORS[standings[p]] if (p := places.covering(url)) else 1 for url in urls]

    def set(self, site: str, standing: Standing | None) -> Place:
        """Prefer or demote a site or a part of one; None makes it ordinary again."""
        place = Place.parse(site)
        if place is None:
            raise MycelError(
                f"{site!r} is not a site. Write it like example.org or example.org/docs."
            )
        with self._node.lock("preferences"):
            for name, file in self.files.items():
                places = {*file.get(), place} - ({place} if name != standing else set())
                write_atomically(file.path, "".join(f"{each}\n" for each in sorted(places)))
        return place
