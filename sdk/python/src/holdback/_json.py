"""The two spellings of JSON that the package writes, and a reader for the component's."""

import json
from typing import Any

from holdback._errors import InvalidInput

_COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False)
_SORTED = json.JSONEncoder(
    separators=(",", ":"), ensure_ascii=False, allow_nan=False, sort_keys=True
)
_DECODER = json.JSONDecoder()


def compact(value: Any) -> str:
    return _encode(_COMPACT, value)


def canonical(value: Any) -> str:
    """Compact, with sorted keys: how requests, arguments and results are stored."""
    return _encode(_SORTED, value)


def parse(text: str) -> Any:
    """What the component wrote. That has no white space around it, so none is looked for."""
    return {} if text == "{}" else _DECODER.raw_decode(text)[0]


def _encode(encoder: json.JSONEncoder, value: Any) -> str:
    try:
        return encoder.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the value cannot be written as JSON: {error}") from None
