"""Text as it is read, without layout."""

import re

# Soft hyphens and zero-width spaces sit inside words; control characters mean nothing.
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff\ud800-\udfff]")


def tidy(text: str) -> str:
    """One space between words, and no invisible characters."""
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join(_INVISIBLE.sub("", text).split())


def tidy_lines(text: str) -> list[str]:
    return list(filter(None, map(tidy, text.splitlines())))
