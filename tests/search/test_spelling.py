import pytest

from mycel.audience import Audience
from tests.search.prose import paragraph
from tests.support import page

COMMON = "receive the necessary database configuration by locking résumé"
PAGES = [
    *(page(f"http://a.example/{n}", paragraph(n, COMMON)) for n in range(40)),
    page("http://a.example/slip", paragraph("slip", "recieve")),
    page("http://a.example/rare", paragraph("rare", "datagram work_mem looking")),
]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("neccesary", "necessary"),
        ("Databse configuraton site:a.example", "Database configuration site:a.example"),
        ('"necessary databsae"', '"necessary database"'),
        ("résumm", "résumé"),
    ],
)
def test_a_query_that_matches_nothing_is_corrected_and_says_so(library, typed, meant):
    answer = library.ask(typed)
    assert (answer.query, answer.suggestion, answer.corrected, answer.total) == (
        typed,
        meant,
        True,
        40,
    )
    assert library.ask(typed, correct=False).corrected is False


def test_a_query_that_matches_is_only_offered_a_correction(library):
    answer = library.ask("recieve")
    assert (answer.suggestion, answer.corrected, answer.total) == ("receive", False, 1)


@pytest.mark.parametrize(
    "typed", ["datagram", "databases", "locked", "looking", "xylophone", "resume"]
)
def test_right_words_draw_no_suggestion(library, typed):
    assert library.ask(typed).suggestion is None


def test_completions_are_common_first_and_find_something(library):
    def complete(text):
        return library.searcher.complete(text, Audience.OWNER)

    assert complete("Data") == ["database", "datagram"]
    assert complete("looking data") == ["looking datagram"]
    assert complete("necessary da")[0] == "necessary database"
    assert complete("work_") == ["work_mem"]
    assert complete("site:data") == []
