"""One piece of delegated work, and the hold that goes with it."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Unpack

from holdback import _telemetry
from holdback._clock import Duration, milliseconds
from holdback._errors import ApprovalRequired, CompensationUnconfirmedError, InvalidInput
from holdback._gate import messages
from holdback._gate.returns import Return
from holdback._gate.stopping import abandon
from holdback._gate.terms import Terms, work_of
from holdback._host import Command, Host
from holdback._json import compact
from holdback._keys import KeySource, Signer, jwks_text
from holdback._money import Money, MoneyLike, spell, spell_if_any
from holdback.core import AuditRecord
from holdback.core.gate import View, _read_view

if TYPE_CHECKING:
    from holdback._gate.supplier import Supplier


class Delegation:
    """A handle. The delegation itself is in the store, and goes on without it."""

    def __init__(
        self, host: Host, view: dict[str, Any], supplier: "Supplier | None" = None
    ) -> None:
        self._host = host
        self._view = _read_view(view)
        self._supplier = supplier
        self._answered: str | None = None
        self._revokes_on_stop = False

    @property
    def id(self) -> str:
        return self._view.id

    @property
    def view(self) -> View:
        """As this handle's latest call saw it. `refresh` reads it again."""
        return self._view

    @property
    def held(self) -> Money:
        """The view's `held`, as money."""
        return Money.from_minor_units(self._view.held, self._view.currency)

    @property
    def total(self) -> Money:
        """The view's `total`, as money."""
        return Money.from_minor_units(self._view.total, self._view.currency)

    async def refresh(self) -> View:
        return await self._view_after("get")

    async def result(self, timeout: Duration | None = None) -> Any:
        """Waits until the task ends or asks for input, and gives it with its artifacts.

        For A2A that is a `Task`, or the `Message` that came instead of one. A canceled task is a
        result like any other. It is None if the supplier never showed a readable task. For a
        guarded function it is what that returned, as plain JSON, or the order that was found in its
        place. A timeout raises `TimeoutError`, and the work goes on.
        """
        reply = await self._run("result", timeout=timeout, answered=self._answered)
        return messages.read(self._view.protocol, reply["result"])

    async def stored_result(self) -> Any:
        """The latest whole task or answer that was saved, as the peer's own JSON, or None."""
        return json.loads((await self._run("stored_result"))["json"])

    async def settled(self, timeout: Duration | None = None) -> View:
        """Waits until the obligation closes.

        A timeout raises `CompensationUnconfirmedError`, and releases nothing.
        """
        return await self._view_after("settled", timeout=timeout)

    async def denied(self, timeout: Duration | None = None) -> View:
        """Waits until every surface of the work's `authority` refuses its token.

        That may be long after the obligation has closed. A timeout raises `TimeoutError`.
        """
        return await self._view_after("denied", timeout=timeout)

    async def approved(self, timeout: Duration | None = None) -> View:
        """Waits until neither the work nor a raise awaits approval.

        A denial or a lapse raises `NotAllowed`, and a timeout `TimeoutError`.
        """
        return await self._view_after("approved", timeout=timeout)

    async def answer(self, message: Any, *, hold: MoneyLike | None = None) -> View:
        """Replies to a task that asked for input.

        With `hold`, it first raises the hold to that, and sends nothing unless it can. After
        `ApprovalRequired`, wait with `approved`, and answer again.

        An answer is sent once and is not stored. If the supplier was not heard to take it, this
        raises `ConnectionError`: read `result` again, and answer again if it still asks.
        """
        written = messages.write(self._view.protocol, message)
        reply = await self._run("answer", message=written, hold=spell_if_any(hold))
        self._answered = reply["answered"]
        return self._view

    async def raise_to(
        self, amount: MoneyLike, *, by: str | None = None, reason: str | None = None
    ) -> View:
        """Raises the hold to a new total. If that needs approval, it stays as it is until then."""
        return await self._view_after("raise", hold=spell(amount), by=by, reason=reason)

    async def follow_up(
        self, message: Any, *, hold: MoneyLike, **terms: Unpack[Terms]
    ) -> "Delegation":
        """A new delegation, with a hold of its own, to the same supplier in the same context."""
        work = work_of(self._view.protocol, message, hold, terms)
        work |= {"follows": self.id, "connection": self._supplier and self._supplier._connection}
        return await open_delegation(
            self._host, {"delegate": work}, terms, self._view.supplier, self._supplier
        )

    async def revoke(self, reason: str | None = None) -> View:
        """Takes the work back. The hold stays until evidence shows that it is undone."""
        return await self._view_after("revoke", reason=reason)

    async def accept(
        self, amount: MoneyLike | None = None, *, over: bool = False, reference: str | None = None
    ) -> View:
        """Pays for a completed or gone task: `amount`, else its price, else all of the hold.

        An `amount` above the hold needs `over`. `reference` is the supplier's own.
        """
        return await self._view_after(
            "accept", amount=spell_if_any(amount), over=over, reference=reference
        )

    async def take_back(
        self, reason: str, *, fee_cap: MoneyLike | None = None, by: str | None = None
    ) -> Return:
        """Returns work that was paid for. Nothing is credited until evidence shows it undone.

        While a return is open, this gives that one.
        """
        await self._run("take_back", reason=reason, fee_cap=spell_if_any(fee_cap), by=by)
        return Return(self)

    async def approve(self, *, by: str, signer: Signer, reason: str | None = None) -> View:
        """Approves the amount that `view` shows to await it. If another does, raises `Changed`."""
        return await self._sign("approve", signer, by=by, reason=reason, amount=self._asked())

    async def deny(self, *, by: str, signer: Signer, reason: str | None = None) -> View:
        """Work that was never sent closes, and a raise leaves the hold as it was."""
        return await self._sign("deny", signer, by=by, reason=reason, amount=self._asked())

    async def correct(self, total: MoneyLike, *, by: str, reason: str, signer: Signer) -> View:
        """States, with an oversight key, what closed work really cost in all. That ends a dispute.

        If the journal has had an entry for it since `view`, this raises `Changed`.
        """
        seen = self._view.detail.get("last_entry", 0)
        return await self._sign(
            "correct", signer, total=spell(total), by=by, reason=reason, last_entry=seen
        )

    async def acknowledge(self, *, by: str, reason: str | None = None) -> View:
        """Says that a person has seen an overrun or another flag, so that it needs none."""
        return await self._view_after("acknowledge", by=by, reason=reason)

    async def present(self, jws: str) -> View:
        """Takes a receipt, a ruling, an approval or a correction that came by another way."""
        return await self._view_after("present", jws=jws)

    async def rule(
        self,
        verdict: Literal["write_off", "undone", "keep"],
        *,
        by: str,
        reason: str,
        signer: Signer,
        amount: MoneyLike | None = None,
    ) -> View:
        """Signs a ruling with an oversight key, and presents it."""
        return await self._sign(
            "rule", signer, verdict=verdict, by=by, reason=reason, amount=spell_if_any(amount)
        )

    async def retry(self) -> View:
        """Forgets the backoff, so that whatever is owed is due at once."""
        return await self._view_after("retry")

    async def rekey(
        self, *, keys: KeySource | Signer | None = None, oversight: KeySource | Signer | None = None
    ) -> View:
        """Replaces the supplier's pinned keys, the oversight keys, or both."""
        return await self._view_after(
            "rekey", supplier_keys=jwks_text(keys), oversight_keys=jwks_text(oversight)
        )

    async def explain(self) -> list[str]:
        """What would close the obligation, a sentence for each way."""
        return list((await self._run("explain"))["ways"])

    async def records(self) -> list[AuditRecord]:
        """The audit trail, oldest first."""
        return [AuditRecord(**record) for record in (await self._run("records"))["records"]]

    async def timeline(self) -> dict[str, Any]:
        """When each layer of stopping took effect. What was not observed is None."""
        return dict(json.loads((await self._run("timeline"))["json"]))

    def __repr__(self) -> str:
        return f"<Delegation {self.id} {self._view.task} {self._view.obligation} held={self.held}>"

    def _asked(self) -> str:
        """The amount that this handle has seen put up for approval."""
        view = self._view
        minor_units = view.detail.get("approval", {}).get("amount", view.amount)
        return spell(Money.from_minor_units(minor_units, view.currency))

    async def _sign(self, command: str, signer: Signer, /, **arguments: object) -> View:
        if not hasattr(signer, "public_jwk"):
            raise InvalidInput("a signer is a key, not its path: give SigningKey.load(path)")
        key = compact(dict(signer.public_jwk))
        return await self._view_after(command, signer=signer, key=key, **arguments)

    async def _view_after(self, command: str, /, **arguments: Any) -> View:
        await self._run(command, **arguments)
        return self._view

    async def _run(
        self,
        command: str,
        /,
        *,
        timeout: Duration | None = None,
        signer: Signer | None = None,
        **arguments: object,
    ) -> dict[str, Any]:
        until = None if timeout is None else self._host.clock.now() + milliseconds(timeout)

        def request(now: int) -> dict[str, Any]:
            """A timeout runs from this call, however long the store takes to open or to answer."""
            left = {} if until is None else {"timeout": max(0, until - now)}
            return {"buyer": {command: {"id": self.id, **arguments, **left}}}

        access = self._supplier._access if self._supplier else None
        try:
            reply = await self._host.run(request, access=access, signer=signer)
        except asyncio.CancelledError:
            if self._revokes_on_stop and command in ("result", "settled"):
                await abandon(self._host, self.id, access)
            raise
        except (ApprovalRequired, CompensationUnconfirmedError, ConnectionError, TimeoutError):
            # The delegation has moved on meanwhile, and whoever catches this looks at `view`.
            if command != "get":
                with contextlib.suppress(Exception):
                    await self.refresh()
            raise
        if "view" in reply:
            self._view = _read_view(reply["view"])
        return reply


async def open_delegation(
    host: Host,
    request: Mapping[str, Any],
    terms: Terms,
    name: str,
    supplier: "Supplier | None" = None,
) -> Delegation:
    """Runs the engine's `delegate` or `perform`, for the supplier `name`."""
    revokes_on_stop = terms.get("revoke_on_stop", False)
    with _telemetry.span("delegate", supplier=name) as span:
        access = supplier._access if supplier else None
        await host.open()
        command = Command(host, access)
        try:
            reply = await command.call({"buyer": request})
        except asyncio.CancelledError:
            if revokes_on_stop:
                await abandon(host, command, access)
            raise
        if span:
            span.set_attribute("holdback.id", reply["view"]["id"])
    delegation = Delegation(host, reply["view"], supplier)
    delegation._revokes_on_stop = revokes_on_stop
    return delegation
