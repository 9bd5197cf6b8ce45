"""Whose tokens go to which peer. They are kept in memory only."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from holdback._errors import InvalidInput
from holdback._json import compact
from holdback.core.gate import View

if TYPE_CHECKING:
    import httpx

_TokenValue: TypeAlias = str | Mapping[str, Any]
Token: TypeAlias = _TokenValue | Callable[[], _TokenValue | Awaitable[_TokenValue]]
"""An access token or a whole token response, or a callback that gives a current one."""

_BEARER = re.compile(r"[\s\ufeff]*(?:bearer\s+)?([!-~]+)\s*", re.IGNORECASE)
_REMEMBERED = 100_000


@dataclass(frozen=True, slots=True)
class Peer:
    """Where a delegation's requests go."""

    supplier: str
    endpoint: str
    protocol: str
    delegation: str

    @classmethod
    def of(cls, view: View) -> "Peer":
        return cls(view.supplier, view.detail["endpoint"], view.protocol, view.id)


@dataclass(frozen=True, slots=True)
class OAuthClient:
    """The client that the work's token was issued to, and which revokes and introspects it."""

    id: str
    secret: str | None = field(default=None, repr=False)
    """Sent by HTTP Basic. Without one, the client only names itself."""
    http: "httpx.AsyncClient | None" = field(default=None, repr=False)
    """A client of your own for the issuer, for mutual TLS or a proxy."""


@dataclass(frozen=True, slots=True)
class Credentials:
    """What a peer is called with. `Credentials()` is for one that needs nothing."""

    token: Token | None = field(default=None, repr=False)
    control_token: Token | None = field(default=None, repr=False)
    """The same owner's second token, for reading, cancelling and compensating."""
    http: "httpx.AsyncClient | None" = field(default=None, repr=False)
    """A client of your own, for an API key, mutual TLS or a proxy."""
    client: OAuthClient | None = None
    sent_token: str | None = field(default=None, repr=False)
    """For work with an `authority`: the very token that `peer.delegation` was sent with."""


_Found: TypeAlias = Credentials | Token | None
CredentialSource: TypeAlias = Callable[[Peer], _Found | Awaitable[_Found]]


class NoAnswer(Exception):
    """Why a peer was not heard from, in words that are safe to store."""


class Keyring:
    """The token that sent the work; else that of the supplier's connection; else the callback's."""

    def __init__(self, source: CredentialSource | None) -> None:
        self._source = source
        # With the endpoint, because any card can claim any supplier's name.
        self._connected: dict[tuple[str, str], Credentials] = {}
        self._senders: dict[str, Credentials] = {}

    def connect(self, supplier: str, endpoint: str, credentials: Credentials) -> None:
        self._connected[supplier, endpoint] = credentials

    def is_connected(self, view: View) -> bool:
        return (view.supplier, view.detail["endpoint"]) in self._connected

    def remember(self, id: str, credentials: Credentials) -> None:
        self._senders[id] = credentials
        # What another process finishes is never forgotten here, hence the bound.
        if len(self._senders) > _REMEMBERED:
            self.forget(next(iter(self._senders)))

    def forget(self, id: str) -> None:
        self._senders.pop(id, None)

    async def find(self, view: View) -> Credentials:
        peer = Peer.of(view)
        connected = self._connected.get((peer.supplier, peer.endpoint))
        found = self._senders.get(view.id)
        # The connection's token may be other work's, and revoked with it.
        if found is None and (connected is None or view.authority != "untracked"):
            found = await self._ask(peer)
            if found and connected:  # A protocol's own client is still the connection's.
                given = {it.name: getattr(found, it.name) for it in fields(Credentials)}
                found = replace(connected, **given)
        found = found or connected
        if found is None:
            raise NoAnswer("no credential for this supplier: connect it, or pass credentials=")
        return replace(found, token=found.sent_token) if found.sent_token else found

    async def find_sender(self, view: View) -> Credentials:
        """For sending the work, and for revoking and probing its token.

        Revoking any other token would show a denial while the work's own still lets calls in.
        """
        found = await self.find(view)
        if view.authority != "untracked" and not found.sent_token:
            raise NoAnswer("the work's token is not known here: give it as Credentials.sent_token")
        return found

    async def _ask(self, peer: Peer) -> Credentials | None:
        given = self._source(peer) if self._source else None
        found = await given if inspect.isawaitable(given) else given
        return found if found is None or isinstance(found, Credentials) else Credentials(found)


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
