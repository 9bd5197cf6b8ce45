"""Files and cards, as people give them."""

import json
import re
import sys

from holdback._errors import InvalidInput, TooLarge
from holdback._gate import card
from holdback._gate.http import Http

MIB = 1 << 20


def read_text(path: str, what: str, limit: int = MIB, *, secret: bool = False) -> str:
    """A file, or standard input for "-". A `secret` may have been pasted in place of its path."""
    name = what if secret else f"{what} {path}"
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror}") from None
    if len(data) > limit:
        raise TooLarge(f"{name} is over the limit of {limit} bytes")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{name} is not UTF-8 text, at byte {error.start}") from None


def is_url(source: str) -> bool:
    return re.match(r"\s*[A-Za-z][\w+.-]+://", source) is not None


async def read_card(source: str) -> str:
    """Fetches a URL as `connect` does, so that the two cannot disagree."""
    if not is_url(source):
        return read_text(source, "the card")
    http = Http()
    try:
        return (await card.fetch(http, source, None))[1]
    except ConnectionError as error:
        raise InvalidInput(str(error)) from None
    finally:
        await http.close()
