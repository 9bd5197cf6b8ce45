"""Text files that people name: keys, cards, tokens."""

import json
import os
from typing import BinaryIO

from holdback._errors import InvalidInput, TooLarge

MIB = 1 << 20


def read_file(path: str | os.PathLike[str], name: str, limit: int = MIB) -> str:
    """`name` stands for the file in errors, since a secret may have been given for its path."""
    try:
        with open(path, "rb") as file:
            return read_stream(file, name, limit)
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror}") from None


def read_stream(stream: BinaryIO, name: str, limit: int) -> str:
    data = stream.read(limit + 1)
    if len(data) > limit:
        raise TooLarge(f"{name} is over the limit of {limit} bytes")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{name} is not UTF-8 text, at byte {error.start}") from None
