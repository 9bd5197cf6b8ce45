"""Whose credentials go to which peer."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import fields, replace
from typing import TypeAlias

from holdback._errors import NoAnswer
from holdback._gate.credentials import Credentials, Peer
from holdback._gate.tokens import Token
from holdback.core.gate import View

_Found: TypeAlias = Credentials | Token | None
CredentialSource: TypeAlias = Callable[[Peer], _Found | Awaitable[_Found]]

_REMEMBERED = 100_000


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
        peer = Peer(view.supplier, view.detail["endpoint"], view.protocol, view.id)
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
