"""A page's text, analysed zone by zone: tokens for ranking, and terms for the engine."""

from typing import NamedTuple
from urllib.parse import unquote

from mycel.index.document import Zone, passages_of
from mycel.index.engine import Field
from mycel.index.tags import host_labels
from mycel.text.analysis import GAP, Analysed, Analyser, analyser_for
from mycel.text.page import Page
from mycel.text.places import path_of
from mycel.text.urls import host_of

_PAGE_EXTENSIONS = (".html", ".htm", ".xhtml", ".shtml", ".php", ".asp", ".aspx", ".jsp")


class Zones(NamedTuple):
    tokens: list[bytes]  # of each zone before LINKS
    fields: dict[Field, str]  # without tags and link texts
    vocabulary: str
    passages: dict[int, bytes]  # of the body, by the number of their first token


def analyse_zones(url: str, page: Page) -> Zones:
    analyser = analyser_for(page.language)
    labels = [
        *_analyse_address(analyser, url),
        analyser.analyse_labels([page.title]),
        analyser.analyse_labels(page.headings),
    ]
    body, passages, words = [], {}, 0
    for passage in passages_of(page.text.encode(errors="replace")):
        body.append(analyser.analyse(passage))
        passages[words] = passage
        words += len(body[-1].tokens) // 4
    names, vocabulary = analyser.names_and_words(labels + body)
    prominent = [label.terms for label in labels]
    prominent[Zone.TITLE] = analyser.analyse(page.title).terms  # whole, for phrases
    fields = {
        Field.TEXT: f" {GAP} ".join([*prominent, " ".join([part.terms for part in body])]),
        Field.TITLE: prominent[Zone.TITLE],
        Field.URL: analyser.analyse(unquote(url.partition("://")[2])).terms,
        # The engines know nothing of zones, so address and title weigh more by being repeated.
        Field.STRONG: " ".join(prominent + prominent[: Zone.HEADINGS] * 2),
        Field.NAMES: names,
    }
    tokens = [*(label.tokens for label in labels), b"".join([part.tokens for part in body])]
    return Zones(tokens, fields, vocabulary, passages)


def _analyse_address(analyser: Analyser, url: str) -> tuple[Analysed, Analysed]:
    """The SITE and PATH zones."""
    site = " ".join(map(_readable, host_labels(host_of(url))))
    path = unquote(path_of(url))
    if path.endswith(_PAGE_EXTENSIONS):
        path = path.rpartition(".")[0].removesuffix("/index")
    return analyser.analyse(site), analyser.analyse_labels(path.strip("/").split("/"))


def _readable(label: str) -> str:
    return label[4:].encode().decode("punycode", "ignore") if label.startswith("xn--") else label
