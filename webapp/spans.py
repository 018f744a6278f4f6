"""Highlighted text as plain pieces, so that a template never has to trust markup."""

from collections.abc import Iterable, Iterator

Span = tuple[int, int]


def pieces(text: str, highlights: Iterable[Span]) -> Iterator[tuple[str, bool]]:
    """All of the text in order, each piece with whether it is highlighted."""
    done = 0
    for start, end in sorted(highlights):
        start = max(start, done)
        if start < min(end, len(text)):
            yield text[done:start], False
            yield text[start:end], True
            done = end
    yield text[done:], False
