"""A delegation to the next supplier in a chain, as an effect of this supplier's own work.

The child settles manually, because paying for it would make it impossible to undo. Nobody tells a
supplier that its own work was accepted, so the child is accepted once the parent has stood for a
while. That is read from the two stores and never remembered, so a crash cannot lose it. An accept
and a revoke meet in the child's one state, where only the first succeeds.
"""

import contextlib
import functools
import hashlib
import time
from typing import Any, Unpack

from holdback._errors import (
    CompensationUnconfirmedError,
    HoldbackError,
    InvalidInput,
    NotAllowed,
)
from holdback._gate.delegation import Delegation
from holdback._gate.drivers import driver_for
from holdback._gate.gate import Gate
from holdback._gate.supplier import Supplier
from holdback._gate.terms import Terms
from holdback._ledger.effect import Effect, Irreversible, NotApplied, NotYet
from holdback._ledger.handlers import log_failure
from holdback._ledger.upkeep import Upkeep
from holdback._money import Money, MoneyLike

_KEY_PREFIX = "onward:"
# Longer than the gate waits for a send's outcome.
_LEASE_MS = 180_000
_QUICK_UNDO_SECONDS = 5
_SWEEP_SECONDS = 2


class Onward:
    """Made by `Ledger.onward`."""

    def __init__(self, upkeep: Upkeep, gate: Gate, accept_after_ms: int) -> None:
        self._book = upkeep.book
        self._gate = gate
        self._accept_after_ms = accept_after_ms
        self._swept_at = float("-inf")
        self._effect: Effect[str] = Effect(upkeep, "delegation", _LEASE_MS, True, self._send)
        self._effect.undo(self._revoke)
        upkeep.chores.append(self._accept_standing)

    async def delegate(
        self,
        supplier: Supplier,
        message: Any,
        *,
        hold: MoneyLike,
        name: str | None = None,
        **terms: Unpack[Terms],
    ) -> Delegation:
        """`supplier.delegate`, as an effect. `name` tells several children of one task apart."""
        if reserved := terms.keys() & {"key", "settle", "supersedes"}:
            raise InvalidInput(f"the ledger chooses an onward delegation's {min(reserved)}")
        if supplier._runtime is not self._gate._runtime:
            raise InvalidInput("the supplier was connected by another gate than ledger.onward's")
        request = driver_for(supplier._protocol).encode(message).text
        summary = {
            "supplier": supplier.name,
            "hold": str(Money(hold)),
            "request": hashlib.sha256(request.encode()).hexdigest(),
        }
        delegate = functools.partial(supplier.delegate, message, hold=hold, **terms)
        try:
            id = await self._effect._call(
                functools.partial(self._send, via=delegate), summary, name
            )
        except NotApplied as refusal:
            raise refusal.__cause__ or refusal from None
        child = await self._gate.get(id)
        assert child is not None, "a delegation is never deleted while it holds money"
        return child

    async def _send(self, summary: object, *, key: str, via: Any = None) -> str:
        try:
            child: Delegation = await via(key=_KEY_PREFIX + key, settle="manual")
        except HoldbackError as error:
            raise NotApplied from error
        return child.id

    async def _revoke(self, summary: object, *, key: str) -> None:
        if (child := await self._gate.find(_KEY_PREFIX + key)) is None:
            return
        with contextlib.suppress(NotAllowed):  # It has been paid for.
            await child.revoke("the work that it was part of was taken back")
        try:
            await child.settled(timeout=_QUICK_UNDO_SECONDS)
            await child._check_undone()
        except CompensationUnconfirmedError:
            raise NotYet from None
        except NotAllowed:
            raise Irreversible from None

    async def _accept_standing(self) -> None:
        if time.monotonic() < self._swept_at + _SWEEP_SECONDS:
            return
        self._swept_at = time.monotonic()
        before = self._book.clock.now() - self._accept_after_ms
        mine = {"delegator": self._gate._runtime.delegator, "before": before}
        for row in await self._gate._book.db.read("completed_children", **mine):
            key = row["business_key"].removeprefix(_KEY_PREFIX)
            if await self._book.db.read("standing_parent", effect_key=key, before=before):
                await self._accept(row["id"])

    async def _accept(self, id: str) -> None:
        try:
            if (child := await self._gate.get(id)) and "undo" not in child.view.detail:
                await child.accept()
        except HoldbackError as error:
            log_failure(f"accepting the delegation {id!r}", error)
