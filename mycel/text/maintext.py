"""Chooses the blocks that are a page's own content.

Whatever is dropped cannot be found, so by default only navigation goes. Just the pages that look
like publications are narrowed down to their article.
"""

from itertools import compress
from typing import NamedTuple

from mycel.text.article import find_article
from mycel.text.furniture import Role, find_roles
from mycel.text.metadata import Metadata
from mycel.text.outline import Box, Outline
from mycel.text.selection import Selection, Sums

MAX_HEADING = 500

_HEADING_LINES = 4
_HEADING_TAGS = frozenset(["h1", "h2", "h3", "h4", "dt"])
_REFERENCE_SHARE = 0.08  # of a page's text in code and definitions makes it a manual.
_WRAPPER_SHARE = 0.8  # of a page's words in one box make it layout, whatever its name says.
_LEAST_MAIN_SHARE = 0.2
_FEW_CHARACTERS = 60
_MANY_CHARACTERS = 500
_DOUBTFUL_SHARE = 0.15


class MainText(NamedTuple):
    blocks: list[str]
    headings: list[str]
    prose: list[str]
    """The blocks that are not code."""
    sure: bool
    """False if a publication's article was not found, though the page seems to have one."""


def main_text(outline: Outline, about: Metadata) -> MainText:
    roles = find_roles(outline)
    mains = [box for box, role in roles if role is Role.MAIN]
    main = max(mains, key=lambda box: box.size, default=None)
    roles = [(box, role) for box, role in roles if not (main and box.holds(main))]
    unlinked = outline.unlinked
    content = _without_navigation(outline, roles, main, Sums(unlinked))
    kept, sure = None, True
    if about.publication and not _is_reference(outline, content):
        kept = find_article(outline, roles, content)
        sure = kept is not None
    if kept is None or not any(kept):
        kept = _all_content(outline, content, main, content.sums(unlinked))
    if not sure and not about.embeds_article:
        words = sum(unlinked)
        sure = words < _MANY_CHARACTERS or kept.sums(unlinked).total > _DOUBTFUL_SHARE * words
    blocks = list(compress(outline.blocks, kept))
    owners = compress(outline.owners, kept)
    prose = [text for text, owner in zip(blocks, owners, strict=True) if owner.tag != "pre"]
    headings = [
        _heading(outline, box)
        for box in outline.boxes
        if box.tag in _HEADING_TAGS and (content if box.tag == "h1" else kept)[box.start]
    ]
    return MainText(blocks, headings, prose, sure)


def _heading(outline: Outline, box: Box) -> str:
    """A heading that was never closed holds the rest of the page, so only its start counts."""
    lines = outline.blocks[box.start : min(box.end, box.start + _HEADING_LINES)]
    return " ".join([line[:MAX_HEADING].rstrip() for line in lines])[:MAX_HEADING].rstrip()


def _without_navigation(
    outline: Outline, roles: list[tuple[Box, Role]], main: Box | None, words: Sums
) -> Selection:
    kept = Selection([True] * len(outline.blocks))
    for box, role in roles:
        if role is not Role.NAVIGATION or words[box] > _WRAPPER_SHARE * words.total:
            continue
        is_table_of_contents = main and main.holds(box) and box.size * 2 > main.size
        if not is_table_of_contents:
            kept.drop(box)
    return kept


def _all_content(outline: Outline, content: Selection, main: Box | None, words: Sums) -> Selection:
    if (
        main
        and words[main] >= _LEAST_MAIN_SHARE * words.total
        and any(content[main.start : main.end])
    ):
        return content.within(main)
    if sum(map(len, compress(outline.blocks, content))) < _FEW_CHARACTERS:
        return Selection([True] * len(content))  # The menu is all that this page has to say.
    return content


def _is_reference(outline: Outline, content: Selection) -> bool:
    length = content.sums(map(len, outline.blocks))
    technical = sum(length[box] for box in outline.boxes if box.tag in ("pre", "dt"))
    return technical > _REFERENCE_SHARE * length.total
