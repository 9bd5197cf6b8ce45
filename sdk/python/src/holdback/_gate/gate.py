"""The buyer's entry point."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from holdback._clock import Clock, SystemClock
from holdback._errors import CorruptState, InvalidInput, NotAllowed
from holdback._gate import budgets
from holdback._gate import card as cards
from holdback._gate.admission import Admission, Rules
from holdback._gate.book import Book
from holdback._gate.budgets import Budget
from holdback._gate.credentials import Credentials, OAuthClient
from holdback._gate.delegation import Delegation
from holdback._gate.exposure import Exposure
from holdback._gate.keyring import CredentialSource, Keyring
from holdback._gate.runtime import Runtime
from holdback._gate.supplier import Supplier, Updates
from holdback._gate.tokens import Token
from holdback._gate.webhook import Webhook, delegation_of
from holdback._keys import KeySource, Signer, load_jwks
from holdback._money import Money, MoneyLike
from holdback._store import Database, StoreLike
from holdback._telemetry import OnRecord
from holdback._worker import log
from holdback.core import admission, gate
from holdback.store import Row

if TYPE_CHECKING:
    import httpx


class Gate:
    """Holds money for delegated work until the work is paid for, or shown to be undone.

    `store` is a SQLite file's path, a postgresql:// URL or a `holdback.store.Store`. `oversight`
    has the public keys whose rulings count. `credentials` gives the tokens for a peer that was
    not connected in this process. `on_record` is called with each audit record once it is saved.
    A gate belongs to one event loop.
    """

    def __init__(
        self,
        store: StoreLike,
        *,
        delegator: str,
        oversight: KeySource | Signer | None = None,
        credentials: CredentialSource | None = None,
        webhook: Webhook | None = None,
        clock: Clock | None = None,
        on_record: OnRecord | None = None,
    ) -> None:
        self._book = Book(Database(store), clock or SystemClock())
        self._runtime = Runtime(self._book, delegator, Keyring(credentials), webhook, on_record)
        self._oversight = None if oversight is None else load_jwks(oversight)

    async def set_budget(self, name: str, limit: MoneyLike) -> None:
        """Creates a budget or changes its limit. What it has used so far stays."""
        await budgets.set_limit(self._book.db, name, Money(limit))

    async def budget(self, name: str) -> Budget:
        return await budgets.read(self._book.db, name)

    async def connect(
        self,
        url: str,
        *,
        token: Token | None = None,
        control_token: Token | None = None,
        client: OAuthClient | None = None,
        scopes: Token | Sequence[str] | None = None,
        keys: KeySource | Signer | None = None,
        card: str | Mapping[str, Any] | None = None,
        updates: Updates | None = None,
        http: "httpx.AsyncClient | None" = None,
        **rules: Unpack[Rules],
    ) -> Supplier:
        """Reads an A2A agent's card from `url`, unless `card` is given. It sends no work.

        `scopes` says what an opaque token holds. `keys` pins the keys whose receipts count;
        without it they are the card's, which is read again when a receipt names an unknown one.
        `client` revokes the token of work that is delegated with an `authority`.
        """
        if unknown := rules.keys() - Rules.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        runtime = self._runtime
        card_url = None
        if card is None:
            card_url, card = await cards.fetch(runtime.http, url, http)
        agent = admission.prepare(card)
        if agent.terms is None:
            raise InvalidInput("the card offers neither a JSON-RPC nor a REST interface")
        terms = agent.terms | {"oversight_keys": self._oversight}
        if keys is not None:
            terms["supplier_keys"] = load_jwks(keys)
        elif terms.get("cooperative"):
            terms["card_url"] = card_url
        updates = self._choose_updates(updates, agent.detail)
        options = {**rules, "uses": ["push"] if updates == "push" else None}
        credentials = Credentials(token, control_token, http, client)
        admit = Admission(agent.prepared, credentials, scopes, options, runtime.clock)
        return Supplier(runtime, terms, credentials, admit, updates)

    async def get(self, id: str) -> Delegation | None:
        return self._handle(await self._book.db.read_one("load_delegation", id=id))

    async def find(self, key: str) -> Delegation | None:
        """The delegation that a business key names now."""
        return self._handle(await self._book.find(self._runtime.delegator, key))

    async def holds(self, supplier: Supplier | str | None = None) -> list[Delegation]:
        """Every delegation that has not closed, oldest first. A damaged one is logged."""
        named = {"delegator": self._runtime.delegator, "supplier": supplier and _name(supplier)}
        found = []
        for row in await self._book.db.read("open_delegations", **named):
            try:
                found.append(self._handle(row))
            except CorruptState as error:
                log.error("delegation %r is damaged: %s", row["id"], error)
            await asyncio.sleep(0)
        return [delegation for delegation in found if delegation]

    async def revoke_identity(
        self, supplier: Supplier | str, reason: str | None = None
    ) -> list[str]:
        """Stops trusting a supplier: no new work goes to it, and its receipts no longer count.

        Gives the ids of its open delegations, which now owe an undo that only a ruling can end.
        """
        return await self._runtime.see_through(self._revoke_identity(_name(supplier), reason))

    async def receive_push(self, token: str | None, body: str | bytes) -> None:
        """Takes a request to the webhook: its `X-A2A-Notification-Token` header, and its body.

        Raises `NotAllowed` for a token that this gate did not give out.
        """
        id = delegation_of(self._runtime.webhook, token)
        text = body if isinstance(body, str) else body.decode(errors="replace")
        await self._runtime.observe_pushed(id, text)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the worker, which resumes whatever is open in the store. Leaving closes the gate."""
        worker = self._runtime.worker
        first = not worker.is_running
        try:
            async with worker.running():
                if first:
                    worker.spawn(Exposure(self._book, self._runtime.delegator).watch())
                yield
        finally:
            if not worker.is_running:
                await self.close()

    async def close(self) -> None:
        """Closes streams and connections. Nothing is abandoned, and the gate can be used again."""
        if not self._runtime.worker.is_running:
            await self._runtime.worker.stop()
            await self._runtime.http.close()
            await self._book.db.close()

    async def _revoke_identity(self, supplier: str, reason: str | None) -> list[str]:
        revoked = []
        for id in await self._book.bar_supplier(supplier):
            try:
                await self._runtime.apply(
                    id, lambda state, now: gate.revoke_identity(state, {"reason": reason}, now)
                )
            except NotAllowed:
                continue  # It closed in the meantime.
            except CorruptState as error:
                log.error("delegation %r is damaged: %s", id, error)
            else:
                revoked.append(id)
        return revoked

    def _handle(self, row: Row | None) -> Delegation | None:
        view = row and gate.inspect(row["state"], self._book.clock.now())
        if not view or view.delegator != self._runtime.delegator:
            return None
        return Delegation(self._runtime, view)

    def _choose_updates(self, wanted: Updates | None, card: Mapping[str, Any]) -> Updates:
        possible: dict[Updates, object] = {
            "push": card["push"] and self._runtime.webhook,
            "stream": card["streaming"],
            "poll": True,
        }
        offered = [way for way, works in possible.items() if works]
        if wanted is None:
            return offered[0]
        if wanted not in offered:
            raise InvalidInput(
                f"updates can be {' or '.join(offered)} here, not {wanted!r}: "
                "the card must offer it, and push needs the gate to have a webhook"
            )
        return wanted


def _name(supplier: Supplier | str) -> str:
    return supplier if isinstance(supplier, str) else supplier.name
