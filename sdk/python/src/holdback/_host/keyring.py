"""Keeps credentials in memory. The engine says where to look, and what to read of them."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from holdback._credentials import Credentials, CredentialSource, Peer, Token
from holdback._errors import InvalidInput
from holdback._json import compact

_REMEMBERED = 100_000


class VendorClient(Protocol):
    """A client that carries its own credentials, such as Temporal's."""

    protocol: str

    async def call(self, call: Mapping[str, Any], /) -> dict[str, Any]:
        """Performs the engine's `call` action, and gives its answer."""


@dataclass(frozen=True, slots=True)
class Access:
    """All that a user gave for reaching one supplier."""

    credentials: Credentials = field(default_factory=Credentials)
    scopes: Token | Sequence[str] | None = field(default=None, repr=False)
    vendor: VendorClient | None = None


class Found(NamedTuple):
    source: str
    access: Access

    async def read(self, wanted: Mapping[str, Any]) -> dict[str, Any]:
        """The engine's `Credentials`. This calls the user's token callbacks."""
        credentials, scopes = self.access.credentials, self.access.scopes
        if isinstance(scopes, Sequence) and not isinstance(scopes, str):
            scopes = " ".join(scopes)
        secrets = {}
        for name in wanted["secrets"]:
            secret = scopes if name == "scopes" else getattr(credentials, name)
            if secret is not None:
                secrets[name] = {"text": await _text_of(secret), "renewable": callable(secret)}
                if wanted["first_only"]:
                    break
        client, http = credentials.client, credentials.http
        return {
            "source": self.source,
            "secrets": secrets,
            "client": client and {"id": client.id, "secret": client.secret},
            "headers": http.headers.multi_items() if http else [],
        }


class Keyring:
    def __init__(self, callback: CredentialSource | None) -> None:
        self.protocols: set[str] = set()
        """Those for which a vendor's client is connected."""
        self._callback = callback
        self._connections: dict[tuple[str, str], Access] = {}
        self._senders: dict[str, Access] = {}

    def connect(self, supplier: str, endpoint: str, access: Access) -> None:
        self._connections[supplier, endpoint] = access
        if access.vendor:
            self.protocols.add(access.vendor.protocol)

    def remember(self, id: str, access: Access, sent_token: str | None) -> None:
        if sent_token:
            access = replace(access, credentials=replace(access.credentials, sent_token=sent_token))
        self._senders[id] = access
        # What another process finishes is never forgotten here, hence the bound.
        if len(self._senders) > _REMEMBERED:
            self.forget(next(iter(self._senders)))

    def forget(self, id: str) -> None:
        self._senders.pop(id, None)

    async def find(self, wanted: Mapping[str, Any], given: Access | None) -> Found | None:
        for source in wanted["sources"]:
            access = given if source == "given" else await self._in(source, Peer(**wanted["peer"]))
            if access:
                return Found(source, access)
        return None

    async def _in(self, source: str, peer: Peer) -> Access | None:
        connection = self._connections.get((peer.supplier, peer.endpoint))
        if source == "sender":
            return self._senders.get(peer.delegation)
        if source == "connection":
            return connection
        given = self._callback(peer) if self._callback else None
        found = await given if inspect.isawaitable(given) else given
        if found is None:
            return None
        credentials = found if isinstance(found, Credentials) else Credentials(found)
        # A callback gives tokens. A vendor's client can only be the connection's.
        return Access(credentials, vendor=connection.vendor if connection else None)


async def _text_of(token: Token) -> str:
    value = token() if callable(token) else token
    if inspect.isawaitable(value):
        value = await value
    if isinstance(value, Mapping):
        return compact(dict(value))
    if not isinstance(value, str):
        raise InvalidInput(f"a token is a string or a token response, not {type(value).__name__}")
    return value
