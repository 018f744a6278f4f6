"""Which replies hold searchable content."""

from enum import Enum


class Kind(Enum):
    HTML = "html"
    TEXT = "txt"
    MARKDOWN = "md"
    PDF = "pdf"


_BY_TYPE = {
    "text/html": Kind.HTML,
    "application/xhtml+xml": Kind.HTML,
    "text/plain": Kind.TEXT,
    "text/markdown": Kind.MARKDOWN,
    "text/x-markdown": Kind.MARKDOWN,
    "application/pdf": Kind.PDF,
    "application/x-pdf": Kind.PDF,
}
_BY_EXTENSION = {
    "html": Kind.HTML,
    "htm": Kind.HTML,
    "xhtml": Kind.HTML,
    "txt": Kind.TEXT,
    "md": Kind.MARKDOWN,
    "markdown": Kind.MARKDOWN,
    "pdf": Kind.PDF,
}
_UNKNOWN_TYPES = {"application/octet-stream", "binary/octet-stream"}
_SCRIPTS = {"php", "asp", "aspx", "jsp", "cgi", "shtml"}


def kind_of(content_type: str | None, url: str) -> Kind | None:
    """The kind of a reply, or None if it is not searchable.

    The URL's extension decides only where the server does not know the type.
    """
    media_type = (content_type or "").partition(";")[0].partition(",")[0].strip().lower()
    kind = _BY_TYPE.get(media_type)
    if kind is Kind.HTML:
        return kind
    name = url.partition("?")[0].split("/", 3)[-1].rpartition("/")[2]
    extension = name.rpartition(".")[2].lower() if "." in name else ""
    named = _BY_EXTENSION.get(extension)
    if not media_type:
        return named or (
            None if extension[:1].isalpha() and extension not in _SCRIPTS else Kind.HTML
        )
    if media_type in _UNKNOWN_TYPES or (kind is Kind.TEXT and named is Kind.MARKDOWN):
        return named
    return kind
