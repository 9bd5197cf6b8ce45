"""Files and cards, as people give them."""

import contextlib
import re
import sys
from typing import Any, NoReturn

from holdback._credentials import Credentials
from holdback._errors import InvalidInput, TooLarge
from holdback._files import MIB, read_file, read_stream
from holdback._host import Access, Command, Host


def read_text(path: str, what: str, limit: int = MIB, *, secret: bool = False) -> str:
    """A file, or standard input for "-". A `secret` may have been pasted in place of its path."""
    if path == "-":
        return read_stream(sys.stdin.buffer, what, limit)
    return read_file(path, what if secret else f"{what} {path}", limit)


def read_bytes(path: str, what: str, limit: int) -> bytes:
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            data: bytes = file.read(limit + 1)
    except OSError as error:
        raise InvalidInput(f"cannot read {what} {path}: {error.strerror}") from None
    if len(data) > limit:
        raise TooLarge(f"{what} is over the limit of {limit} bytes")
    return data


def is_url(source: str) -> bool:
    return re.match(r"\s*[A-Za-z][\w+.-]+://", source) is not None


async def read_card(source: str, token: str | None = None) -> dict[str, Any]:
    """What `connect` would make of a URL, or of the card in a file."""
    where = {"url": source} if is_url(source) else {"text": read_text(source, "the card")}
    host = Host(_NoStore())
    try:
        # Not `host.run`, which would open the store first.
        command = Command(host, Access(Credentials(token=token)))
        return await command.call({"operator": {"read_card": where}})
    except ConnectionError as error:
        raise InvalidInput(str(error)) from None
    finally:
        await host.close()


class _NoStore:
    async def get(self, *_: object) -> NoReturn:
        raise NotImplementedError("reading a card needs no store")

    scan = commit = get
