"""A token, in any of the forms in which users have one."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeAlias

from holdback._errors import InvalidInput
from holdback._json import compact

_TokenValue: TypeAlias = str | Mapping[str, Any]
Token: TypeAlias = _TokenValue | Callable[[], _TokenValue | Awaitable[_TokenValue]]
"""An access token or a whole token response, or a callback that gives a current one."""

_BEARER = re.compile(r"[\s\ufeff]*(?:bearer\s+)?([!-~]+)\s*", re.IGNORECASE)


async def current(token: Token) -> str:
    """The token's text as it is now."""
    value = token() if callable(token) else token
    if inspect.isawaitable(value):
        value = await value
    if isinstance(value, Mapping):
        return compact(dict(value))
    if not isinstance(value, str):
        raise InvalidInput(f"a token is a string or a token response, not {type(value).__name__}")
    return value


def bare(token: str) -> str:
    """The access token in a token's text, fit for a header."""
    if (text := token.lstrip("\ufeff \t\r\n")).startswith("{"):
        try:
            token = json.loads(text)["access_token"]
        except (ValueError, KeyError, RecursionError):
            raise InvalidInput("the token is JSON, but no response with an access_token") from None
    match = _BEARER.fullmatch(token) if isinstance(token, str) else None
    if match is None:
        raise InvalidInput("the token is empty, or has a character that no header can carry")
    return match[1]
