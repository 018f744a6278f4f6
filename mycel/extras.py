"""Optional dependencies, and what to say when one is missing."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from mycel.errors import MycelError


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Put around the imports that need an extra of pyproject.toml."""
    try:
        yield
    except ImportError as error:
        raise MycelError(
            f"This needs mycel's {extra!r} extra ({error}). Install it with: {_installer(extra)}"
        ) from error


def _installer(extra: str) -> str:
    """The command for the place that mycel came from: the bare name may be a stranger's package."""
    from importlib.metadata import distributions

    records = (found.read_text("direct_url.json") for found in distributions(name="mycel"))
    origin = json.loads(next(filter(None, records), "{}"))
    if "url" not in origin:
        return f"pip install '.[{extra}]'"
    url = origin["url"]
    if checkout := origin.get("vcs_info"):  # older pips refuse such a URL without a host
        url = url.replace("file:///", "file://localhost/", 1)
        url = f"{checkout['vcs']}+{url}@{checkout['commit_id']}"
    return f"pip install {shlex.quote(f'mycel[{extra}] @ {url}')}"
