"""What one page gives to the link graph."""

from array import array
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from mycel.text.page import Link
from mycel.text.urls import host_of, site_of

# A page that links to more pages than this is a directory or a farm, and gives nothing.
MAX_TARGETS = 1000
SAME_HOST = 0

_MAX_TEXTS_PER_TARGET = 100
_MAX_TEXT_CHARACTERS = 120
_PAGE_BITS = 39
_INDEX_FILES = ("/index.html", "/index.htm", "/index.php")


class Outlinks(Struct, array_like=True, gc=False):
    host: str
    targets: bytes = b""  # URL keys, as 64-bit integers
    hosts: list[str] = []  # other hosts that it links to
    # The target's key, the voter (SAME_HOST, else this page's site), and the link's text.
    anchors: list[tuple[int, int, str]] = []


@lru_cache(maxsize=20_000)
def url_key(url: str) -> int:
    """63 bits that stand for a page. A host's keys are neighbours, which keeps writes local.

    Links differ in scheme, `www` and a trailing `index.html` when they mean the same page.
    """
    address = url.partition("://")[2].removeprefix("www.")
    if address.endswith(_INDEX_FILES):
        address = address.rpartition("/")[0]
    host = xxh3_64_intdigest(address.partition("/")[0].encode()) >> (_PAGE_BITS + 1)
    return host << _PAGE_BITS | xxh3_64_intdigest(address.rstrip("/").encode()) >> (64 - _PAGE_BITS)


def outlinks_of(url: str, links: Sequence[Link]) -> Outlinks:
    host, own_key = host_of(url), url_key(url)
    targets = {target: url_key(target) for target, _, follow in links if follow}
    if len(targets) > MAX_TARGETS:
        return Outlinks(host)
    hosts = {target: host_of(target) for target in targets}
    site = xxh3_64_intdigest(site_of(host).encode()) >> 17 | 1
    anchors = [
        (targets[target], SAME_HOST if hosts[target] == host else site, text[:_MAX_TEXT_CHARACTERS])
        for target, text, follow in links
        if follow and text and targets[target] != own_key
    ]
    if len(anchors) > len(targets) + _MAX_TEXTS_PER_TARGET:
        anchors = _first_few_per_target(anchors)
    keys = array("q", {*targets.values()} - {own_key})
    return Outlinks(host, keys.tobytes(), list({*hosts.values()} - {host}), anchors)


def _first_few_per_target(anchors: list[tuple[int, int, str]]) -> list[tuple[int, int, str]]:
    seen: Counter[int] = Counter()
    kept = []
    for anchor in anchors:
        seen[anchor[0]] += 1
        if seen[anchor[0]] <= _MAX_TEXTS_PER_TARGET:
            kept.append(anchor)
    return kept
