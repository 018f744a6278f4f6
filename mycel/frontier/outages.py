"""Tells a page that was closed or moved from a whole site that is refusing everyone.

When a page that had content answers 401, 403 or a redirect that loses its name, the reply is first
put down to an outage, which changes nothing in the index. A couple of the host's healthy pages are
fetched as witnesses, and then the page again. The second reply counts only if the site has shown
in between that it works.
"""

import re
import time
from dataclasses import dataclass, field
from enum import Enum, auto

from mycel.store.capture import Capture, Outcome

_MEMORY_SECONDS = 6 * 3600.0
_SIGN_IN = re.compile(r"log[-_]?[io]n|sign[-_]?[io]n|\b(?:sso|saml|o?auth|authorize|cas)\b", re.I)


class Verdict(Enum):
    REAL = auto()
    DOUBTED = auto()  # look again in a moment
    OUTAGE = auto()


@dataclass
class _Case:
    opened: float = field(default_factory=time.time)
    doubted: dict[str, float] = field(default_factory=dict)  # by URL
    sent_to: dict[str, set[str]] = field(default_factory=dict)  # URLs, by where they redirect
    last_healthy: float = 0.0
    witnesses_called: float = 0.0


class Outages:
    def __init__(self) -> None:
        self._cases: dict[str, _Case] = {}

    def note_healthy(self, host: str, url: str) -> None:
        """A page that had content still has. The page that others redirect to proves nothing."""
        case = self._cases.get(host)
        if case and _without_query(url) not in case.sent_to and not is_sign_in(url):
            case.last_healthy = time.time()

    def judge(self, host: str, capture: Capture) -> Verdict:
        """For a reply from a page that had content."""
        target = _without_query(capture.location or "") if capture.outcome is Outcome.MOVED else ""
        if capture.outcome is not Outcome.DENIED and (
            not target or _keeps_name(capture.url, target)
        ):
            return Verdict.REAL
        case = self._case(host)
        if target:
            case.sent_to.setdefault(target, set()).add(capture.url)
        since = case.doubted.pop(capture.url, None)
        if since is None:
            case.doubted[capture.url] = time.time()
            return Verdict.DOUBTED
        moved_alone = target and len(case.sent_to[target]) == 1 and not is_sign_in(target)
        return Verdict.REAL if case.last_healthy > since or moved_alone else Verdict.OUTAGE

    def wants_witnesses(self, host: str) -> bool:
        """Not while the last ones called have yet to answer well."""
        case = self._case(host)
        if case.witnesses_called > max(case.last_healthy, time.time() - 300):
            return False
        case.witnesses_called = time.time()
        return True

    def _case(self, host: str) -> _Case:
        if host not in self._cases:
            oldest = time.time() - _MEMORY_SECONDS
            self._cases = {
                name: case
                for name, case in self._cases.items()
                if max(case.opened, case.witnesses_called) > oldest
            }
        return self._cases.setdefault(host, _Case())


def is_sign_in(url: str) -> bool:
    return bool(_SIGN_IN.search(url))


def is_refusal(capture: Capture) -> bool:
    return capture.outcome is Outcome.DENIED or is_sign_in(capture.location or "")


def _without_query(url: str) -> str:
    return url.partition("?")[0]


def _keeps_name(url: str, target: str) -> bool:
    """As a move to HTTPS, another domain or another directory does."""

    def name(address: str) -> str:
        return "/".join(address.split("/")[3:]).rstrip("/").rpartition("/")[2].partition(".")[0]

    if not name(_without_query(url)):  # a front page: `/` to `https://sso.example/` keeps nothing
        return False
    return name(_without_query(url)) == name(target) and _without_query(url) != target
