"""Finds the article on a page that surrounds it with teasers, comments and promotions."""

from mycel.text.furniture import Role
from mycel.text.outline import Box, Outline
from mycel.text.selection import Selection, Sums

_LABEL_LENGTH = 10  # So much of every block is not yet prose.
_LINK_COST = 0.3  # What a character of link text takes from a container's worth.
_ENOUGH_WORTH = 0.85  # The smallest container with this share of the best worth is the article.
_SHORTEST_ARTICLE = 200
_WRAPPER_SHARE = 0.5  # A box with more of the prose is layout, whatever its name says.
_LINK_LIST_DENSITY = 0.8
_GROUP_TAGS = frozenset(["div", "ul", "ol", "section", "p", "header", "article"])


def find_article(
    outline: Outline, roles: list[tuple[Box, Role]], candidates: Selection
) -> Selection | None:
    """The article's blocks, or None if no part of the page has enough prose to be one."""
    prose = [max(0, length - _LABEL_LENGTH) for length in outline.unlinked]
    kept = Selection(candidates)
    _drop_comments(roles, kept, prose)
    remaining = kept.sums(prose)
    for box, role in roles:
        if role is Role.EXTRA and remaining[box] <= _WRAPPER_SHARE * remaining.total:
            kept.drop(box)
    # Links count against a container unless they sit inside a sentence.
    worth = Sums(
        own - _LINK_COST * linked * (linked > own) if keep else -_LINK_COST * linked
        for own, linked, keep in zip(prose, outline.linked, kept, strict=True)
    )
    worths = worth.of_each(outline.boxes)
    best = max(worths)
    if best < _SHORTEST_ARTICLE:
        return None
    worthy = [b for b, w in zip(outline.boxes, worths, strict=True) if w >= _ENOUGH_WORTH * best]
    # One long paragraph is not the article if shorter ones stand beside it.
    root = min((box for box in worthy if box.size > 1 or worth[box] == best), key=lambda b: b.size)
    root = _with_its_series(root, outline, worth)
    kept = kept.within(root)
    _drop_link_lists(outline, kept, root)
    return kept


def _drop_comments(roles: list[tuple[Box, Role]], kept: Selection, prose: list[int]) -> None:
    """Comments may outweigh the article. Where they are all there is, it is a forum."""
    sums = kept.sums(prose)
    for box, role in roles:
        if (
            role is Role.COMMENTS
            and sums.total - sums[box] > _SHORTEST_ARTICLE
            and box.node.css_first("h1, main") is None
        ):
            kept.drop(box)


def _drop_link_lists(outline: Outline, kept: Selection, root: Box) -> None:
    length, linked = kept.sums(map(len, outline.blocks)), kept.sums(outline.linked)
    for box in outline.boxes:
        if (
            root.start <= box.start < root.end
            and box.tag in _GROUP_TAGS
            and linked[box] > _LINK_LIST_DENSITY * length[box]
            and not box.holds(root)
            and not (box.parent and box.parent.tag in ("td", "li"))
        ):
            kept.drop(box)


def _with_its_series(root: Box, outline: Outline, worth: Sums) -> Box:
    """One long section among others like it is only a part of the article."""
    if root.parent is None or root.tag == "article":
        return root
    style = (root.tag, root.node.attrs.get("class"))
    siblings = (box for box in outline.boxes if box.parent is root.parent and box is not root)
    alike = any(
        worth[box] > 0 and (box.tag, box.node.attrs.get("class")) == style for box in siblings
    )
    return root.parent if alike and (root.tag == "section" or style[1]) else root
