"""Tells a site's furniture (menus, footers, share buttons) from its content, by markup alone."""

import re
from enum import IntEnum
from functools import lru_cache

from mycel.text.outline import Box


class Role(IntEnum):
    CONTENT = 0
    EXTRA = 1
    """Beside the point in an article, but perhaps content in a manual."""
    COMMENTS = 2
    NAVIGATION = 3
    MAIN = 4


_BY_TAG = {
    "main": Role.MAIN,
    "nav": Role.NAVIGATION,
    "footer": Role.NAVIGATION,
    "dialog": Role.NAVIGATION,
    "search": Role.NAVIGATION,
    "noscript": Role.NAVIGATION,
    "aside": Role.EXTRA,
    "button": Role.EXTRA,
    "figcaption": Role.EXTRA,
    "form": Role.EXTRA,
    "label": Role.EXTRA,
}
_LANDMARKS = frozenset(
    "alertdialog banner contentinfo dialog menu menubar navigation search toolbar".split()
)
# Whole names only: a manual gives its sections ids such as `cookies` and `sql-comment`.
_NAVIGATION_NAME = re.compile(
    r"(?:(?:site|page|main|top|global|mobile|doc|bottom|primary)[-_]?)?"
    r"(?:nav(?:bar|igation|header|footer)?|menu(?:bar)?|footer|breadcrumbs?)|sphinxsidebar"
)
_WORD_BREAK = re.compile(r"[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])")
_COMMENT_WORDS = frozenset("comment comments commentlist disqus respond".split())
_EXTRA_WORDS = frozenset(
    """ad ads advert advertisement advertising author banner bio breadcrumb breadcrumbs byline
    caption consent cookie cookies copyright credit credits cta dateline disclaimer dropdown footer
    gdpr login masthead menu meta modal nav navbar navigation newsletter outbrain overlay pager
    pagination popular popup print promo recirc recommended recommendations related relatedposts
    share sharedaddy sharing sidebar signup skip social sponsor sponsored subscribe subscription
    taboola tags timestamp toc toolbar tooltip trending""".split()
)
# `has-sidebar` and `tag-social` describe the content rather than name a part.
_DESCRIBES = re.compile(r"(?:has|with|no|is|tag|category|topic|format)[-_]|.*[:\[]")
_HIDDEN_CLASSES = frozenset(["sr-only", "screen-reader-text", "visually-hidden", "hidden", "hide"])
_HIDING_STYLE = re.compile(r"display: ?none|visibility: ?hidden")
_UNNAMED_TAGS = frozenset("body html td th tr dd dt pre h1".split())
_LONGEST_NAMES = 400


def role_of(box: Box) -> Role:
    if box.tag in _UNNAMED_TAGS:
        return Role.CONTENT
    role = _BY_TAG.get(box.tag, Role.CONTENT)
    attributes = box.node.attributes
    if not attributes:
        return role
    landmark = attributes.get("role")
    if landmark == "main":
        return Role.MAIN
    if landmark in _LANDMARKS:
        return Role.NAVIGATION
    if classes := attributes.get("class"):
        role = max(role, _role_by_names(classes[:_LONGEST_NAMES]))
    if (name := attributes.get("id")) and not _is_titled_section(box):
        role = max(role, _role_by_names(name[:_LONGEST_NAMES]))
    if landmark == "complementary" or _is_hidden(attributes):
        role = max(role, Role.EXTRA)
    return role


def _is_titled_section(box: Box) -> bool:
    """Whether the id was probably made from a heading's words."""
    return box.tag in ("section", "h2", "h3", "h4") or "sect" in (box.node.attrs.get("class") or "")


def _is_hidden(attributes: dict[str, str | None]) -> bool:
    style = attributes.get("style")
    return "hidden" in attributes or bool(style and _HIDING_STYLE.search(style))


@lru_cache(maxsize=4096)
def _role_by_names(names: str) -> Role:
    role = Role.CONTENT
    for name in names.split():
        if _NAVIGATION_NAME.fullmatch(name.lower()):
            return Role.NAVIGATION
        if _DESCRIBES.match(name):
            continue
        words = {word.lower() for word in _WORD_BREAK.split(name)}
        if words & _COMMENT_WORDS:
            role = Role.COMMENTS
        elif words & _EXTRA_WORDS or name in _HIDDEN_CLASSES:
            role = max(role, Role.EXTRA)
    return role
