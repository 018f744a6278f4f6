"""What the web app adds to a search, and what a page of results weighs."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from statistics import median
from urllib.parse import urlencode

from benchmarks.harness import Bench, Figure
from benchmarks.judged import docweb_node
from benchmarks.nodes import up
from mycel.search.evaluation import read_judged


def run(bench: Bench) -> Iterator[Figure]:
    judged = read_judged(bench.docweb() / "queries.tsv")
    queries = [urlencode({"q": row.query}) for row in judged]
    with (
        up(docweb_node(bench, "tantivy"), "serve") as server,
        closing(server.connect()) as connection,
    ):
        added = []
        for query in queries:
            start = time.perf_counter()
            connection.request("GET", f"/api/search?{query}")
            body = connection.getresponse().read()
            added.append(1000 * (time.perf_counter() - start) - json.loads(body)["took_ms"])
        yield Figure("JSON API: median time beyond the search", median(added), "ms", at_most=1)
        sizes = [len(server.get(f"/?{query}").encode()) / 1000 for query in queries]
        yield Figure("The owner's results page: largest", max(sizes), "kB", at_most=50)
