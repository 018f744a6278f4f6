"""Failures that the operator can act on."""


class MycelError(Exception):
    """Says what is wrong and what to do. The command line prints it without a traceback."""


class StorageFull(MycelError):
    """The disk or the node's quota has no room for more captures."""


class CatalogDown(MycelError):
    """PostgreSQL is out of reach, or gave up on a transaction. Trying again later may work."""
