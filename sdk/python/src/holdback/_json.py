"""JSON as the component takes and gives it."""

import json
from collections.abc import Mapping
from typing import Any

from holdback._errors import InvalidInput

_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def compact(value: Any) -> str:
    try:
        return _COMPACT.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the value cannot be written as JSON: {error}") from None


def document(value: str | Mapping[str, Any] | None) -> str | None:
    """The text of a user's JSON, which they may have parsed already."""
    if value is None or isinstance(value, str):
        return value
    return compact(dict(value) if isinstance(value, Mapping) else value)


def parse(text: str) -> dict[str, Any]:
    """An object that the component wrote."""
    parsed: dict[str, Any] = json.loads(text)
    return parsed
