"""The buyer's entry point."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Unpack

from holdback._clock import Clock, instant
from holdback._credentials import Credentials, CredentialSource, OAuthClient, Token
from holdback._errors import NotFound, from_failure
from holdback._gate.budgets import Budget, BudgetTerm, JournalEntry, read_budget, read_entry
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
from holdback._money import MoneyLike, spell, spell_if_any
from holdback._store import StoreLike
from holdback._telemetry import OnRecord, log
from holdback.core.gate import Obligation

if TYPE_CHECKING:
    import httpx


class Gate:
    """Holds money for delegated work until the work is paid for, or shown to be undone.

    `store` is a SQLite file's path, a postgresql:// URL, or one of `holdback.store`. `oversight`
    has the public keys whose rulings count. `credentials` gives the tokens for a peer that was
    not connected in this process. `on_record` is called with each audit record once it is saved.
    `recipes` are those of suppliers that this process may not connect to, as in a worker, and
    any that a delegation names as its `reader`. With `require_budget`, every hold needs a budget.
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
        require_budget: bool = False,
    ) -> None:
        self._delegator = delegator
        self._recipes = Recipes()
        for recipe in recipes:
            self._recipes.declare(recipe)
        config = {
            "delegator": delegator,
            "oversight": jwks_text(oversight),
            "webhook_url": webhook and webhook.url,
            "has_credentials_callback": credentials is not None,
            "recipes": self._recipes.config,
            "require_budget": bool(require_budget),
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

    async def set_budget(
        self,
        name: str,
        limit: MoneyLike,
        *,
        parent: str | None = None,
        period: str | None = None,
        per_call: MoneyLike | None = None,
        supplier: Supplier | str | None = None,
        approval_over: MoneyLike | None = None,
        approval_keys: KeySource | Signer | None = None,
        clear: Sequence[BudgetTerm] = (),
        force: bool = False,
        by: str | None = None,
        reason: str | None = None,
    ) -> None:
        """Creates a budget or changes its terms. What it has used so far stays.

        So does a term that is left out, unless `clear` names it. `period` is "day", "week",
        "month", "quarter" or "year", in UTC or as in "month+02:00". A limit below what is used
        needs `force`.
        """
        await self._run(
            "set_budget",
            name=name,
            limit=spell(limit),
            parent=parent,
            period=period,
            per_call=spell_if_any(per_call),
            supplier=_name(supplier),
            approval_over=spell_if_any(approval_over),
            approval_keys=jwks_text(approval_keys),
            clear=clear,
            force=force,
            by=by,
            reason=reason,
        )

    async def budget(self, name: str) -> Budget:
        return read_budget(await self._run("budget", name=name))

    async def freeze(self, name: str, *, by: str | None = None, reason: str | None = None) -> None:
        """Stops a budget, and all below it, from admitting anything new until `unfreeze`."""
        await self._operate("freeze", name=name, frozen=True, by=by, reason=reason)

    async def unfreeze(
        self, name: str, *, by: str | None = None, reason: str | None = None
    ) -> None:
        await self._operate("freeze", name=name, frozen=False, by=by, reason=reason)

    async def declare_unit(self, code: str, decimals: int) -> None:
        """Lets this store's amounts be written in a unit such as USDC. It may be repeated."""
        await self._operate("declare_unit", code=code, decimals=decimals)

    async def journal(
        self,
        *,
        budget: str | None = None,
        period: str | None = None,
        label: str | None = None,
        actor: str | None = None,
        delegation: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
    ) -> AsyncIterator[JournalEntry]:
        """The store's entries that fit all that is given, read a page at a time.

        `period` is as in "2026-12" or "2026-Q4", and `label` as in "team=ops".
        """
        query = {"budget": budget, "period": period, "label": label, "actor": actor}
        whole = query | {"delegation": delegation} | _between(since, until)
        async for page in self._pages("journal", whole, newest_first):
            for entry in page["entries"]:
                yield read_entry(entry)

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

    async def delegations(
        self,
        *,
        obligations: Sequence[Obligation] = (),
        disputed: bool = False,
        needs_person: bool = False,
        supplier: Supplier | str | None = None,
        budget: str | None = None,
        label: str | None = None,
        actor: str | None = None,
        reference: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        newest_first: bool = False,
    ) -> AsyncIterator[Delegation]:
        """Those that fit all that is given, closed or not, read a page at a time.

        `since` and `until` are about when they opened. A damaged one is logged.
        """
        query = {
            "all": True,
            "delegator": self._delegator,
            "obligations": obligations,
            "disputed": disputed,
            "needs_person": needs_person,
            "supplier": _name(supplier),
            "budget": budget,
            "label": label,
            "actor": actor,
            "reference": reference,
        }
        async for page in self._pages("list", query | _between(since, until), newest_first):
            for it in page["damaged"]:
                log.error("delegation %r is left out: %s", it["id"], from_failure(it["error"]))
            for listed in page["delegations"]:
                yield Delegation(self._host, listed["view"])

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

    async def _operate(self, command: str, /, **arguments: object) -> dict[str, Any]:
        return await self._host.run({"operator": {command: arguments}})

    async def _pages(
        self, command: str, query: Mapping[str, object], newest_first: bool
    ) -> AsyncIterator[dict[str, Any]]:
        await self._host.tasks.catch_up()
        after = None
        while True:
            page = await self._operate(command, query=query, newest_first=newest_first, after=after)
            yield page
            if (after := page["after"]) is None:
                return

    async def _look_up(self, command: str, /, **arguments: str) -> Delegation | None:
        await self._host.tasks.catch_up()
        try:
            return Delegation(self._host, (await self._run(command, **arguments))["view"])
        except NotFound:
            return None


def _between(since: datetime | None, until: datetime | None) -> dict[str, Any]:
    return {"since": since and instant("since", since), "until": until and instant("until", until)}


def _name(supplier: Supplier | str | None) -> str | None:
    return supplier.name if isinstance(supplier, Supplier) else supplier
