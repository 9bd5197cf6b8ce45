"""Files and cards, as people give them."""

import contextlib
import json
import re
import sys

from holdback._errors import InvalidInput, NoAnswer
from holdback._files import MIB, read_file, read_stream
from holdback._gate import card
from holdback._gate.credentials import Credentials
from holdback._gate.http import Http
from holdback.core import HttpRequest


def read_text(path: str, what: str, limit: int = MIB, *, secret: bool = False) -> str:
    """A file, or standard input for "-". A `secret` may have been pasted in place of its path."""
    if path == "-":
        return read_stream(sys.stdin.buffer, what, limit)
    return read_file(path, what if secret else f"{what} {path}", limit)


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
