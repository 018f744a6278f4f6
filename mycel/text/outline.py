"""A page's text as a flat list of blocks, and the elements that span them."""

from dataclasses import dataclass, field
from operator import sub

from selectolax.lexbor import LexborNode

from mycel.text.spacing import tidy

BLOCK_TAGS = frozenset(
    "address article aside blockquote body button caption center dd details dialog dir div dl dt "
    "fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup label legend li main "
    "menu nav noscript ol p pre search section summary table td th tr ul".split()
)
_UNREAD_TAGS = frozenset(
    "-comment audio canvas datalist head iframe noembed object rp rt script select style svg "
    "template textarea title video annotation annotation-xml".split()
)
_PERMALINK_MARKS = frozenset(["¶", "#", "§", "🔗", "⚓", "\uf0c1", "[source]", "[src]", "[edit]"])
_DEEPEST = 300  # Python's own stack must outlast the walk.


@dataclass(slots=True)
class Box:
    """A block element, which holds `Outline.blocks[start:end]`."""

    node: LexborNode
    tag: str
    parent: "Box | None"
    start: int
    end: int = 0

    @property
    def size(self) -> int:
        return self.end - self.start

    def holds(self, other: "Box") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(slots=True)
class Outline:
    blocks: list[str] = field(default_factory=list)
    linked: list[int] = field(default_factory=list)
    """How many of each block's characters are link text."""
    owners: list[Box] = field(default_factory=list)
    """The innermost box around each block."""
    boxes: list[Box] = field(default_factory=list)
    """Those that hold text, each after all that it contains. The last is the whole page."""

    @property
    def unlinked(self) -> list[int]:
        return list(map(sub, map(len, self.blocks), self.linked))


def read_outline(root: LexborNode) -> Outline:
    """Walk the tree once. This is the hottest loop of indexing, hence the closures."""
    outline = Outline()
    blocks, boxes = outline.blocks, outline.boxes
    pieces: list[str] = []
    add = pieces.append
    link_length = 0
    link_end = -1

    def end_block(owner: Box, in_link: bool) -> None:
        nonlocal link_length, link_end
        text = "".join(pieces)
        pieces.clear()
        if not text.isspace() and (text := tidy(text)):
            blocks.append(text)
            outline.linked.append(len(text) if in_link else min(link_length, len(text)))
            outline.owners.append(owner)
        link_length, link_end = 0, -1

    def read_link(node: LexborNode, owner: Box, depth: int) -> None:
        nonlocal link_length, link_end
        if link_end == len(pieces):
            add(" ")  # Two links that touch are set apart by their style.
        first, block_count = len(pieces), len(blocks)
        walk(node, owner, True, depth)
        if len(blocks) > block_count:
            first = 0
        text = "".join(pieces[first:]).strip()
        if text in _PERMALINK_MARKS:
            del pieces[first:]
        else:
            link_length += len(text)
            link_end = len(pieces)

    def walk(parent: LexborNode, owner: Box, in_link: bool, depth: int) -> None:
        if depth > _DEEPEST:
            add(parent.text(separator=" "))
            return
        node = parent.first_child
        while node is not None:
            text = node.text_content
            if text is not None:
                add(text)
            elif (tag := node.tag or "") in BLOCK_TAGS or ("-" in tag and _is_component(node)):
                if pieces:
                    end_block(owner, in_link)
                box = Box(node, tag, owner, len(blocks))
                if tag == "pre" and node.css_first("br, div, p, li, td, button") is None:
                    add(node.text())  # Highlighted code is mostly tags.
                else:
                    walk(node, box, in_link, depth + 1)
                if pieces:
                    end_block(box, in_link)
                box.end = len(blocks)
                if box.end > box.start:
                    boxes.append(box)
            elif tag == "a" and "href" in node.attrs:
                read_link(node, owner, depth + 2)
            elif tag in ("br", "hr"):
                end_block(owner, in_link)
            elif tag == "img":
                add(" ")
            elif tag not in _UNREAD_TAGS:
                walk(node, owner, in_link, depth + 1)
            node = node.next

    page = Box(root, "html", None, 0)
    walk(root, page, False, 0)
    end_block(page, False)
    page.end = len(blocks)
    boxes.append(page)
    # The closures refer to each other, and would keep the whole tree until a collection.
    del walk, read_link
    return outline


def _is_component(node: LexborNode) -> bool:
    """Whether a custom element lays out other elements, as against marking up a word."""
    return node.is_element_node and any(child.is_element_node for child in node.iter())
