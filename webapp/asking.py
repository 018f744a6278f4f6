"""A search as the parameters of an address. The OpenAPI description is made from the same type."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from werkzeug.exceptions import BadRequest

from mycel.audience import Audience
from mycel.search.results import MAX_DEPTH, MAX_LIMIT, MAX_QUERY_CHARACTERS, Request

T = TypeVar("T")

_PERIOD_DAYS = {"day": 1, "week": 7, "month": 31, "year": 366}

Query = Annotated[
    str, Meta(max_length=MAX_QUERY_CHARACTERS, description="The words and operators to search for.")
]
Order = Literal["relevance", "date"]
Period = Literal["", "day", "week", "month", "year"]


class Asked(Struct, frozen=True, omit_defaults=True):
    q: Query = ""
    page: Annotated[int, Meta(ge=1, le=MAX_DEPTH, description="Which page of results.")] = 1
    limit: Annotated[int, Meta(ge=1, le=MAX_LIMIT, description="Results on a page.")] = 10
    sort: Annotated[Order, Meta(description="Best or newest first.")] = "relevance"
    site: Annotated[str, Meta(max_length=300, description="Only this site, as `site:` does.")] = ""
    lang: Annotated[str, Meta(max_length=20, description="Only this language, such as `en`.")] = ""
    since: Annotated[Period, Meta(description="Only pages dated within the past period.")] = ""
    peers: Annotated[bool, Meta(description="Also ask the node's peers, and wait.")] = False
    exact: Annotated[bool, Meta(description="Never correct the spelling unasked.")] = False
    explain: Annotated[bool, Meta(description="Give the parts of each result's score.")] = False

    @property
    def filters(self) -> str:
        """The filters as operators. They go before the words, where no open quote can take them."""
        values = {"site": "".join(self.site.split()), "lang": "".join(self.lang.split())}
        if self.since:
            start = datetime.now(UTC) - timedelta(days=_PERIOD_DAYS[self.since])
            values["after"] = start.date().isoformat()
        return "".join(f"{operator}:{value} " for operator, value in values.items() if value)

    def request(self, reader: Audience) -> Request:
        return Request(
            (self.filters + self.q)[:MAX_QUERY_CHARACTERS],
            reader,
            self.page,
            self.limit,
            by_date=self.sort == "date",
            explain=self.explain,
            correct=not self.exact,
        )

    def parameters(self, **changes: object) -> dict[str, object]:
        """What to put in the address of this search with changes. A change starts at page one."""
        changed = msgspec.structs.replace(self, **{"page": 1} | changes)
        values = msgspec.to_builtins(changed)
        return {name: 1 if value is True else value for name, value in values.items()}


def parse(parameters: Mapping[str, str], shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(parameters.items()), shape, strict=False)
    except msgspec.ValidationError as error:
        problem, _, name = str(error).partition(" - at `$.")
        where = f"The parameter `{name}" if name else "A parameter"
        raise BadRequest(f"{where} is wrong. {problem}.") from None
