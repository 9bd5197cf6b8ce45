"""The buyer's entry point."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from holdback._clock import Clock
from holdback._credentials import Credentials, CredentialSource, OAuthClient, Token
from holdback._errors import NotFound, from_failure
from holdback._gate.budgets import Budget, read_budget
from holdback._gate.delegation import Delegation
from holdback._gate.effect import GuardedFunction
from holdback._gate.gauges import Gauges
from holdback._gate.recipe import Recipe, RecipeOptions, StepFunction
from holdback._gate.steps import Recipes
from holdback._gate.supplier import Rules, Supplier, Updates, connect
from holdback._gate.webhook import Webhook
from holdback._host import Access, Host
from holdback._json import document
from holdback._keys import KeySource, Signer, jwks_text
from holdback._money import Money, MoneyLike
from holdback._store import StoreLike
from holdback._telemetry import OnRecord, log

if TYPE_CHECKING:
    import httpx


class Gate:
    """Holds money for delegated work until the work is paid for, or shown to be undone.

    `store` is a SQLite file's path, a postgresql:// URL, or one of `holdback.store`. `oversight`
    has the public keys whose rulings count. `credentials` gives the tokens for a peer that was
    not connected in this process. `on_record` is called with each audit record once it is saved.
    `recipes` are those of suppliers that this process may not connect to, as in a worker.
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
        recipes: Iterable[Recipe] = (),
    ) -> None:
        self._recipes = Recipes()
        for recipe in recipes:
            self._recipes.declare(recipe)
        config = {
            "delegator": delegator,
            "oversight": jwks_text(oversight),
            "webhook_url": webhook and webhook.url,
            "has_credentials_callback": credentials is not None,
            "recipes": self._recipes.config,
        }
        self._host = Host(
            store,
            {"gate": config},
            clock=clock,
            on_record=on_record,
            credentials=credentials,
            actions={
                "recipe": self._recipes.run_step,
                **({"hmac": webhook._sign} if webhook else {}),
            },
        )
        self._gauges = Gauges(self._host, delegator)

    async def set_budget(self, name: str, limit: MoneyLike) -> None:
        """Creates a budget or changes its limit. What it has used so far stays."""
        await self._run("set_budget", name=name, limit=str(Money(limit)))

    async def budget(self, name: str) -> Budget:
        return read_budget(await self._run("budget", name=name))

    def effect(
        self, name: str, *, supplier: str, **options: Unpack[RecipeOptions]
    ) -> Callable[[StepFunction], GuardedFunction]:
        """Guards `function(request, *, key)`, async or blocking, which places an order.

        Pass `key` downstream, so that `find` can look the order up by it. Return the order, or
        raise `NotApplied` for a definite refusal. `supplier` names who takes the orders.
        """

        def declare(function: StepFunction, /) -> GuardedFunction:
            guarded = GuardedFunction(self._host, name, supplier, function, options)
            self._recipes.declare(guarded)
            return guarded

        return declare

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
        moved_from: str | None = None,
        recipe: Recipe | None = None,
        **rules: Unpack[Rules],
    ) -> Supplier:
        """Reads an A2A agent's card from `url`, unless `card` is given. It sends no work.

        `scopes` says what an opaque token holds. `keys` pins the keys whose receipts count;
        without it they are the card's, which is read again when a receipt names an unknown one.
        `client` revokes the token of work that is delegated with an `authority`. `moved_from` is
        the supplier's earlier endpoint, whose open holds then follow it here. `recipe` closes the
        holds of a supplier that signs no receipts.
        """
        address = {"a2a": {"url": url, "card": document(card), "updates": updates}}
        access = Access(Credentials(token, control_token, http, client), scopes)
        name = self._recipes.declare(recipe)
        return await connect(self._host, address, access, keys, rules, moved_from, name)

    async def get(self, id: str) -> Delegation | None:
        return await self._look_up("get", id=id)

    async def find(self, key: str) -> Delegation | None:
        """The delegation that a business key names now."""
        return await self._look_up("find", key=key)

    async def holds(self, supplier: Supplier | str | None = None) -> list[Delegation]:
        """Every delegation that has not closed, oldest first. A damaged one is logged."""
        await self._host.tasks.catch_up()
        found: list[Delegation] = []
        after = None
        while True:
            page = await self._run("holds", supplier=_name(supplier), after=after)
            found += (Delegation(self._host, view) for view in page["views"])
            if (after := page["after"]) is None:
                return found

    async def revoke_identity(
        self, supplier: Supplier | str, reason: str | None = None
    ) -> list[str]:
        """Stops trusting a supplier: no new work goes to it, and its receipts no longer count.

        Gives the ids of its open delegations, which now owe an undo that only a ruling can end.
        """
        revoked = await self._run("revoke_identity", supplier=_name(supplier), reason=reason)
        for id, failure in revoked["failed"]:
            log.error("delegation %r was not revoked: %s", id, from_failure(failure))
        return list(revoked["ids"])

    async def receive_push(self, token: Mapping[str, str] | str | None, body: str | bytes) -> None:
        """Takes a request to the webhook: its headers, or the token in them, and its body.

        Raises `NotAllowed` for a token that this gate did not give out.
        """
        headers = {"X-A2A-Notification-Token": token} if isinstance(token, str) else token or {}
        text = body if isinstance(body, str) else body.decode(errors="replace")
        await self._run("receive_push", headers=list(headers.items()), body=text)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Runs the worker, which resumes whatever is open in the store. Leaving closes the gate."""
        async with self._host.running(beside=self._gauges.watch):
            yield

    async def run_due(self) -> int | None:
        """One pass of the worker, for cron: does what is due, and waits for the outcomes.

        Gives the time at which more is due, in Unix milliseconds, or None if nothing is open.
        """
        return await self._host.run_due()

    async def close(self) -> None:
        """Closes streams and connections. Nothing is abandoned, and the gate can be used again."""
        await self._host.close()

    async def _run(self, command: str, /, **arguments: object) -> dict[str, Any]:
        return await self._host.run({"buyer": {command: arguments}})

    async def _look_up(self, command: str, /, **arguments: str) -> Delegation | None:
        await self._host.tasks.catch_up()
        try:
            return Delegation(self._host, (await self._run(command, **arguments))["view"])
        except NotFound:
            return None


def _name(supplier: Supplier | str | None) -> str | None:
    return supplier.name if isinstance(supplier, Supplier) else supplier
