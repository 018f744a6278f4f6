"""The query language. Any text is a query: what is not an operator is words."""

import re
from datetime import date
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from mycel.text.places import Place
from mycel.text.urls import normalize


class Kind(StrEnum):
    WORDS = "words"
    PHRASE = "phrase"
    ADDRESS = "address"  # a pasted URL
    INTITLE = "intitle"
    INURL = "inurl"
    SITE = "site"
    LANG = "lang"
    FILETYPE = "filetype"
    BEFORE = "before"
    AFTER = "after"
    LINKSTO = "linksto"


class Clause(NamedTuple):
    kind: Kind
    value: str
    negated: bool = False
    start: int = 0  # of the value, in the query

    @property
    def has_words(self) -> bool:
        return self.kind in (Kind.WORDS, Kind.PHRASE, Kind.INTITLE, Kind.INURL)


# A page must meet every group, by meeting any one of its clauses.
Query = list[list[Clause]]

_QUOTES = str.maketrans(dict.fromkeys("“”„‟«»″＂「」『』", '"') | {"−": "-"})
_CLAUSE = re.compile(
    r"""(?P<minus>-(?=["\w]))?
        (?:(?P<operator>intitle|inurl|site|lang|filetype|before|after|linksto):\s?(?=[^\s:]))?
        (?:\(?"(?P<quoted>[^"]*)"|(?P<bare>\S+))""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_ADDRESS = re.compile(r"[<(]?((?:https?://|www\.)\S+?)[>.,;]*", re.IGNORECASE)
_DATE = re.compile(r"(\d{4})(?:[-/.]?(\d\d?)(?:[-/.]?(\d\d?))?)?")
_LANGUAGE = re.compile(r"([a-z]{2,3})(?:[-_]\w+)?")
_ONE_OF_SEVERAL = (Kind.SITE, Kind.LANG, Kind.FILETYPE)


@lru_cache(maxsize=16)  # one search asks several times; nobody changes what this gives
def parse(text: str) -> Query:
    text = re.sub(r"[\s\ud800-\udfff]", " ", text.translate(_QUOTES))
    # In a query typed all in capitals, a long one, OR is only a word.
    or_is_word = text.isupper() and len(text.split()) > 2 * text.split().count("OR") + 2
    groups: Query = []
    matches, joining = list(_CLAUSE.finditer(text.replace("(site:", " site:"))), False
    for index, match in enumerate(matches):
        is_between = groups and not joining and index + 1 < len(matches)
        if match[0] == "OR" and is_between and not or_is_word:
            joining = True
            continue
        clause = _clause(match)
        if joining and not clause.negated and not groups[-1][0].negated:
            groups[-1].append(clause)
        else:
            groups.append([clause])
        joining = False
    if all(group[0].negated and group[0].kind is Kind.WORDS for group in groups):
        # Nothing but `-words` is a pasted option, such as -fPIC.
        return [[group[0]._replace(negated=False)] for group in groups]
    return _join_alternatives(groups)


def _clause(match: re.Match[str]) -> Clause:
    part = "bare" if match["bare"] else "quoted"
    value, start, negated = match[part], match.start(part), bool(match["minus"])
    if match["operator"]:
        kind = Kind(match["operator"].lower())
        if cleaned := _operand(kind, value):
            return Clause(kind, cleaned, negated, start)
        return Clause(Kind.WORDS, match[0], False, match.start())
    if part == "quoted":
        return Clause(Kind.PHRASE, value, negated, start)
    if (address := _ADDRESS.fullmatch(value)) and (url := _as_url(address[1])):
        return Clause(Kind.ADDRESS, url, negated, start)
    # `ls -l` and `x -1` are code.
    is_option = (len(value) == 1 and value.isascii()) or value.replace(".", "").isdigit()
    return Clause(Kind.WORDS, value, negated and not is_option, start)


def _operand(kind: Kind, value: str) -> str | None:
    """The operator's value in its standard form, or None if it is not one."""
    if kind in (Kind.INTITLE, Kind.INURL):
        return value
    value = value.strip('",;) ')
    if kind in (Kind.SITE, Kind.LINKSTO):
        return value if Place.parse(value) else None
    if kind is Kind.LANG:
        code = _LANGUAGE.fullmatch(value.lower())
        return code[1] if code else None
    if kind is Kind.FILETYPE:
        return value.lstrip("*.").lower()
    parts = _DATE.fullmatch(value)
    try:
        return date(*(int(part or 1) for part in parts.groups())).isoformat() if parts else None
    except ValueError:
        return None


def _as_url(address: str) -> str | None:
    if address.count(")") > address.count("("):
        address = address.removesuffix(")")
    return normalize(address if "://" in address else f"https://{address}")


def _join_alternatives(groups: Query) -> Query:
    """No page is on two sites, so `site:a site:b` means either. Likewise languages and types."""
    joined: Query = []
    first_of: dict[Kind, list[Clause]] = {}
    for group in groups:
        kind = group[0].kind
        if kind not in _ONE_OF_SEVERAL or len(group) > 1 or group[0].negated:
            joined.append(group)
        elif kind in first_of and not _overlap(first_of[kind][0], group[0]):
            first_of[kind] += group
        else:
            joined.append(group)
            first_of.setdefault(kind, group)
    return joined


def _overlap(one: Clause, other: Clause) -> bool:
    if one.kind is not Kind.SITE:
        return False
    first, second = sorted((place_of(one).host, place_of(other).host), key=len)
    paths = sorted((place_of(one).path, place_of(other).path))
    return f".{second}".endswith(f".{first}") and paths[1].startswith(paths[0])


def place_of(clause: Clause) -> Place:
    """What a `site:` or `linksto:` clause names."""
    place = Place.parse(clause.value)
    assert place is not None  # `parse` has checked it
    return place
