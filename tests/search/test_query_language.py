import pytest
from hypothesis import given
from hypothesis import strategies as st

from mycel.audience import Audience
from mycel.errors import MycelError
from mycel.search.results import MAX_QUERY_CHARACTERS
from tests.search.prose import paragraph
from tests.support import day, page

TEXT = [("Content-Type", "text/plain")]
PAGES = [
    page("http://db.example/docs/locks", paragraph(1, "take an advisory lock"), title="Locking"),
    page("http://db.example/docs-old/rows", paragraph(2, "a lock is advisory"), date=day(40)),
    page(
        "http://wiki.db.example/doors", paragraph(3, "lock the door"), title="Doors", date=day(90)
    ),
    page(
        "http://notdb.example/keys",
        paragraph(4, 'keys <a href="http://db.example/docs/locks">x</a>'),
    ),
    page("http://de.example/schloss", "<p>Das Schloss ist ein lock an der Tür.</p>", lang="de"),
    page("http://db.example/notes.txt", headers=TEXT),
    page("http://code.example/cpp", paragraph(5, "templates in C++ and work_mem")),
    page(
        "http://code.example/c", paragraph(6, "templates in C, mem at work, maintenance_work_mem")
    ),
    page("http://code.example/sharp", paragraph(7, "templates in C#, Python 3.11, ls -l")),
    page("http://code.example/join", paragraph(8, "call os.path.join(a, b), 11 of 3, gcc -fPIC")),
    page("http://code.example/apart", paragraph(9, "join the path to the os. Or be not to be")),
    page("http://plays.example/hamlet", paragraph(10, "To be, or not to be, that is it")),
    page(
        "http://plays.example/long", paragraph(11, words=20_000) + "<p>The last quokka sings.</p>"
    ),
]
PAGES[5].body = b"Notes\n\nplain notes on a lock"
LOCKS = {"locks", "rows", "doors", "schloss", "notes.txt"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("advisory lock", {"locks", "rows"}),
        ("ADVISORY Locks", {"locks", "rows"}),
        ('"advisory lock"', {"locks"}),
        ("“advisory lock”", {"locks"}),
        ('"advisory lock', {"locks", "rows"}),
        ('"lock advisory"', set()),
        ("advisory door", set()),
        ("lock -advisory", LOCKS - {"locks", "rows"}),
        ('lock -"advisory lock"', LOCKS - {"locks"}),
        ("door OR keys", {"doors", "keys"}),
        ("lock door OR advisory", {"locks", "rows", "doors"}),
        ('"advisory lock" OR keys', {"locks", "keys"}),
        ("lock site:db.example", LOCKS - {"schloss"}),
        ("lock SITE:https://www.DB.example/", LOCKS - {"schloss"}),
        ("lock site: wiki.db.example", {"doors"}),
        ("lock site:db.example/docs", {"locks"}),
        ("lock site:db.example site:wiki.db.example", {"doors"}),
        ("lock site:de.example site:wiki.db.example", {"doors", "schloss"}),
        ("lock (site:de.example OR site:wiki.db.example)", {"doors", "schloss"}),
        ("lock -site:db.example", {"schloss"}),
        ("site:notdb.example", {"keys"}),
        ("intitle:lock", {"locks"}),
        ("lock -intitle:doors", LOCKS - {"doors"}),
        ("inurl:wiki", {"doors"}),
        ("inurl:docs/locks", {"locks"}),
        ("lock lang:de", {"schloss"}),
        ("lock lang:de-AT", {"schloss"}),
        ("lock filetype:txt", {"notes.txt"}),
        ("lock -filetype:html", {"notes.txt"}),
        ("lock after:2026-02-01", {"rows", "doors"}),
        ("lock after:2026-02 before:2026/03/01", {"rows"}),
        ("lock before:2026", set()),
        ("linksto:db.example", {"keys"}),
        ("linksto:https://db.example/docs/locks", {"keys"}),
        ("linksto:db.example/docs-old/rows", set()),
        ("C++", {"cpp"}),
        ("c# templates", {"sharp"}),
        ("templates -c++", {"c", "sharp"}),
        ("work_mem", {"cpp"}),
        ("3.11", {"sharp"}),
        ("ls -l", {"sharp"}),
        ("-fPIC", {"join"}),
        ('"to be or not to be"', {"hamlet"}),
        ("", set()),
        ("?!", set()),
    ],
)
def test_a_query_matches_what_it_means(library, query, expected):
    answer = library.ask(query, correct=False)
    assert {result.url.rpartition("/")[2] for result in answer.results} == expected
    assert answer.total == len(expected)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("to be or not to be", "hamlet"),
        ("TO BE OR NOT TO BE", "hamlet"),
        ("os.path.join", "join"),
        ("os.path.join(a, b)", "join"),
        ("advisory lock", "locks"),
        ("https://db.example/docs/locks?utm_source=mail#top", "locks"),
        ("<http://db.example/docs/locks>.", "locks"),
        ("db.example/docs/locks", "locks"),
    ],
)
def test_the_meant_page_comes_first(library, query, first):
    assert library.names(query)[0] == first


def test_a_long_question_need_not_match_every_word_and_says_which_are_lacking(library):
    best = library.ask("how do I take an advisory lock on a zeppelin").results[0]
    assert (best.url, best.missing) == ("http://db.example/docs/locks", ["zeppelin"])


def test_the_end_of_a_long_page_is_found_and_shown(library):
    (result,) = library.ask("quokka").results
    assert result.snippet.endswith("The last quokka sings.")
    assert [result.snippet[start:end] for start, end in result.highlights] == ["quokka"]


@pytest.mark.parametrize("name", ["C++", "work_mem", "os.path.join"])
def test_an_identifier_is_marked_whole(library, name):
    result = library.ask(name).results[0]
    assert [result.snippet[start:end] for start, end in result.highlights] == [name]


def test_results_can_be_sorted_by_date(library):
    results = library.ask("lock", by_date=True).results
    assert [result.date for result in results[:3]] == ["2026-04-01", "2026-02-10", "2026-01-01"]
    assert results[0].size == len(PAGES[2].body)


def test_an_oversized_query_is_refused(library):
    with pytest.raises(MycelError, match="longer than"):
        library.ask("a" * (MAX_QUERY_CHARACTERS + 1))


OPERATORS = [" OR ", "site:", "lang:", "before:", "intitle:", "inurl:", "linksto:", "http://"]
WORDS = ["db.example", "lock", "the", "2026", "99", "c", "東京", "é", "\ud800", "İ", "xn--"]
PIECES = st.sampled_from([*'"“”-:()._+#/\\*| \t\0', *OPERATORS, *WORDS])


@given(st.lists(PIECES | st.text(max_size=3), max_size=12).map("".join))
def test_no_input_is_a_syntax_error(library, query):
    answer = library.ask(query)
    assert len(answer.results) <= answer.total <= len(PAGES)
    for result in answer.results:
        assert all(0 <= start < end <= len(result.snippet) for start, end in result.highlights)
    assert all(isinstance(text, str) for text in library.searcher.complete(query, Audience.OWNER))
