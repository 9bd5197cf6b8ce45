"""What a peer is called with. It is kept in memory only."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import httpx

_TokenValue: TypeAlias = str | Mapping[str, Any]
Token: TypeAlias = _TokenValue | Callable[[], _TokenValue | Awaitable[_TokenValue]]
"""An access token or a whole token response, or a callback that gives a current one."""


@dataclass(frozen=True, slots=True)
class Peer:
    """Where a delegation's requests go."""

    supplier: str
    endpoint: str
    protocol: str
    delegation: str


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
