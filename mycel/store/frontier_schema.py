"""The crawler's tables. Times are Unix seconds. `mycel.frontier` gives the values their meaning."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    SmallInteger,
    Table,
    Text,
)

from mycel.store.schema import metadata

# One row for each running process that fetches.
crawlers = Table(
    "crawlers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("machine", Text, nullable=False),
    Column("background", Boolean, nullable=False),  # gives way to a crawl that someone waits for
    Column("expires", Double, nullable=False),
    Column("paused_because", Text),
)

crawl_hosts = Table(
    "crawl_hosts",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("seed", Text),  # the URL of the seed that led here
    Column("reach", Text),  # a fingerprint of the scopes under which its links were last read
    Column("due", Double),  # when it is next worth leasing
    Column("holder", Text),
    Column("wanted_by", Text, index=True),
    Column("delay", Double, nullable=False, server_default="0"),  # as last enforced
    Column("backoff", Double, nullable=False, server_default="0"),  # raised by each 429
    Column("crawl_delay", Double, nullable=False, server_default="0"),
    Column("last_reply", Double, nullable=False, server_default="0"),
    Column("not_before", Double, nullable=False, server_default="0"),  # from Retry-After
    Column("resting_until", Double, nullable=False, server_default="0"),  # while it seems down
    Column("rests", Integer, nullable=False, server_default="0"),
    Column("queued", Integer, nullable=False, server_default="0"),
    Column("fetched", Integer, nullable=False, server_default="0"),
    Column("errors", Integer, nullable=False, server_default="0"),
    Column("last_error", Text),
    Column("last_error_at", Double),
    Index("ix_crawl_hosts_holder_due", "holder", "due"),
)

robots_files = Table(
    "robots_files",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("fetched_at", Double, nullable=False),
    Column("text", Text, nullable=False),
)

# Every URL that the crawler has accepted, fetched or not.
frontier = Table(
    "frontier",
    metadata,
    # The URL's hash. As SQLite's rowid it needs no index of its own.
    Column(
        "key", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("host_id", Integer, nullable=False),
    Column("url", Text, nullable=False),
    Column("role", SmallInteger, nullable=False),
    Column("depth", Integer, nullable=False),
    Column("hops", SmallInteger, nullable=False),  # redirects that led here
    Column("due", Double, nullable=False),
    Column("tried_at", Double),
    Column("status", SmallInteger),
    Column("note", Text),
    Column("failures", Integer),
    Column("interval", Double),
    Column("etag", Text),
    Column("last_modified", Text),
    Column("digest", Text),  # of its stored content, for as long as it has any
    Column("audience", SmallInteger),  # of that content
    Index("ix_frontier_host_due", "host_id", "due"),
)
