"""Frames of a length and a body, and the typed JSON messages in them."""

from typing import Any

import msgspec

HEADER_BYTES = 4


class BadMessage(Exception):
    """The other side broke the protocol."""


class Message(msgspec.Struct, frozen=True, tag_field="type", tag=str.lower):
    """A JSON object whose `type` is the class's name in lower case. Unknown keys are ignored."""


def frame(body: bytes) -> bytes:
    return len(body).to_bytes(HEADER_BYTES) + body


def encode(message: Message) -> bytes:
    return frame(msgspec.json.encode(message))


def body_length(header: bytes, limit: int) -> int:
    """Judged before the body is read, so an oversized message costs no memory."""
    length = int.from_bytes(header)
    if length > limit:
        raise BadMessage(f"a message of {length:,} bytes is over the limit of {limit:,}")
    return length


def decode(body: bytes, expected: Any) -> Any:
    """The message in `body`, which must be of the type or union `expected`."""
    try:
        return msgspec.json.decode(body, type=expected)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        # The parser's own words may quote the message, and with it a query.
        raise BadMessage("the message is malformed") from error
