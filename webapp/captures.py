"""Which of a page's captures a reader may open as stored copies."""

from collections import defaultdict
from collections.abc import Sequence

from mycel.audience import Audience
from mycel.store.capture import Outcome
from mycel.store.versions import Stored, visible
from mycel.text.directives import Directives


def readable(history: Sequence[Stored], reader: Audience) -> list[Stored]:
    """The capture that a search shows this reader, then the others from newest to oldest.

    A page that has gone, or has been closed to visitors, stays readable for the owner alone.
    While a page says `noarchive`, nobody gets a copy, not even an earlier one.
    """
    current = visible(history).get(reader)
    if current is None and reader is not Audience.OWNER:
        return []
    # An import repeated under another audience hides its twin, so twins are judged together.
    twins: dict[tuple[int, str], list[Stored]] = defaultdict(list)
    for capture in history:
        if capture.outcome == Outcome.CONTENT:
            twins[capture.date, capture.digest].append(capture)
    found = [seen for group in twins.values() if (seen := visible(group).get(reader))]
    found.sort(key=lambda c: (current is not None and c.id == current.id, c.date), reverse=True)
    if found and found[0].directives & Directives.NOARCHIVE:
        return []
    return [capture for capture in found if not capture.directives & Directives.NOARCHIVE]
