"""Files and cards, as people give them."""

import contextlib
import json
import re
import sys

from holdback._errors import InvalidInput, TooLarge
from holdback._gate import card
from holdback._gate.credentials import Credentials, NoAnswer
from holdback._gate.http import Http
from holdback.core import HttpRequest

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
    """A URL is tried as `connect` tries it, and then as the card's own."""
    if not is_url(source):
        return read_text(source, "the card")
    http = Http()
    try:
        return (await card.fetch(http, source, None))[1]
    except ConnectionError as error:
        # With no cause, the server did answer.
        if error.__cause__ is None and (text := await _fetch_directly(http, source.strip())):
            return text
        raise InvalidInput(str(error)) from None
    finally:
        await http.close()


async def _fetch_directly(http: Http, url: str) -> str | None:
    import httpx

    request = HttpRequest("GET", url, [("Accept", "application/json")], None, "none")
    with contextlib.suppress(httpx.HTTPError, NoAnswer, TimeoutError, ValueError, RecursionError):
        answer = await http.perform("", request, Credentials(), MIB)
        # A home page or a health check must not pass for a card that requires nothing.
        match json.loads(answer.body.encode()):
            case {"skills": list()} if answer.status == httpx.codes.OK:
                return answer.body
    return None
