"""Measures ranking on judged queries."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from mycel.errors import MycelError
from mycel.text.urls import host_of, normalize
from mycel.userfiles import read_text

DEPTH = 10
_URL_START = re.compile(r"""(?:^|[\s,;|])["']?(?=https?://)""", re.IGNORECASE)


class Judged(NamedTuple):
    query: str
    urls: frozenset[str]  # any one of them is a right answer

    @property
    def site(self) -> str:
        return host_of(min(self.urls))


class Quality(NamedTuple):
    queries: int
    mrr: float
    first: float  # the share with a right page first
    found: float  # the share with one in the first ten


def read_judged(path: Path) -> list[Judged]:
    """A query, then its right URLs, tab-separated. Rows before the first with a URL are titles."""
    lines = read_text(path).split("\n")
    sample = next((line for line in lines if _URL_START.search(line)), None)
    if sample is None:
        raise MycelError(
            f"{path} has no judged query. Write a query, a tab, and a URL on each line."
        )
    before_url = sample[: sample.lower().rindex("http")].rstrip("\"' ")
    separator = "\t" if "\t" in sample else before_url[-1:] if before_url[-1:] in ",;|" else "\t"
    judged: dict[str, set[str]] = defaultdict(set)
    for number, line in enumerate(lines, 1):
        query, *cells = _cells(line, separator or "\t")
        urls = [normalize(cell) for cell in cells if cell]
        if query.startswith("#") or not (query or urls) or not (judged or any(urls)):
            continue
        if not (query and urls and all(urls)):
            raise MycelError(
                f"{path}, line {number}: expected a query, then URLs that start with http, "
                f"with {'tabs' if separator == chr(9) else repr(separator)} between."
            )
        judged[query].update(filter(None, urls))
    if not judged:
        raise MycelError(f"{path} has no judged query. Put a tab between each query and its URLs.")
    return [Judged(query, frozenset(urls)) for query, urls in judged.items()]


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split(separator)
    # Quotes around a query alone make it a phrase, unless a spreadsheet has put them there.
    is_quoted = separator != "\t" or '""' in cells[0] or cells[-1].startswith('"')
    if is_quoted and line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [" ".join(cell.split()) for cell in cells]


def rank_of(found: Sequence[str], right: Collection[str]) -> int | None:
    return next((rank for rank, url in enumerate(found[:DEPTH], 1) if url in right), None)


def quality(ranks: Sequence[int | None]) -> Quality:
    return Quality(
        len(ranks),
        fmean(1 / rank if rank else 0 for rank in ranks),
        fmean(rank == 1 for rank in ranks),
        fmean(rank is not None for rank in ranks),
    )


def quality_by_site(judged: Sequence[Judged], ranks: Sequence[int | None]) -> dict[str, Quality]:
    by_site = defaultdict(list)
    for row, rank in zip(judged, ranks, strict=True):
        by_site[row.site].append(rank)
    return {site: quality(by_site[site]) for site in sorted(by_site)}
