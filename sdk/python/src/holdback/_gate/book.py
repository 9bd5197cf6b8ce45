"""Delegations in the store: load, call, and save if nobody else did."""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

from holdback._clock import Clock
from holdback._errors import CorruptState, InvalidInput, NotAllowed
from holdback._gate import budgets
from holdback._money import Money
from holdback._store import Database, Write
from holdback.core import gate
from holdback.store import NoRow, Row

Event: TypeAlias = Callable[[str, int], gate.Step]
"""A call of the component on a state, at a time. It is repeated after a lost race."""


class Book:
    def __init__(self, db: Database, clock: Clock) -> None:
        self.db = db
        self.clock = clock
        self._keys = weakref.WeakValueDictionary[str, asyncio.Lock]()

    async def load(self, id: str) -> Row:
        row = await self.db.read_one("load_delegation", id=id)
        if row is None:
            raise InvalidInput(f"the store has no delegation {id!r}")
        return row

    async def apply(self, id: str, event: Event, loaded: Row | None = None) -> gate.Step:
        """Saves the event's step. Performing its actions is left to the caller."""
        while True:
            row = loaded or await self.load(id)
            step = event(row["state"], self.clock.now())
            if step.view.id != id:
                raise CorruptState(f"the row of delegation {id!r} holds the state of another")
            try:
                await self.db.write(
                    ("update_delegation", _columns(step, revision=row["revision"])),
                    *_beside_the_state(step, row["budget"]),
                )
            except NoRow as guard:
                if guard.statement != "update_delegation":
                    raise CorruptState(f"the budget {row['budget']!r} is gone or altered") from None
                loaded = None
            else:
                return step

    async def find(self, delegator: str, key: str) -> Row | None:
        """Waits for an `open` under the key, which goes on even if its caller was cancelled."""
        async with self._keys.setdefault(key, asyncio.Lock()):
            named = {"delegator": delegator, "business_key": key}
            return await self.db.read_one("load_delegation_by_key", **named)

    async def open(self, terms: gate.Terms, request: str) -> gate.Step | Row:
        """Holds the amount and saves the send. For the same call again, gives the key's holder."""
        if not isinstance(key := (terms.options or {}).get("key"), str):
            return await self._open(terms, request)
        async with self._keys.setdefault(key, asyncio.Lock()):
            return await self._open(terms, request)

    async def _open(self, terms: gate.Terms, request: str) -> gate.Step | Row:
        options = terms.options or {}
        budget = options.get("budget")
        key = {"delegator": terms.delegator, "business_key": options.get("key")}
        while True:
            holder = None
            if key["business_key"] is not None:
                holder = await self.db.read_one("load_delegation_by_key", **key)
                if not gate.claim(holder["state"] if holder else None, terms) and holder:
                    return holder
            now = self.clock.now()
            opened = gate.open(terms, now)
            step = chain(opened, gate.submit(opened.state, now))
            id = step.view.id
            writes: list[Write] = [("lock_supplier_shared", {"supplier": terms.supplier})]
            if key["business_key"] is not None:
                writes.append(("claim_key", {**key, "id": id, "holder": holder and holder["id"]}))
            try:
                await self.db.write(
                    *writes,
                    ("insert_delegation", _columns(step, budget=budget, **key)),
                    ("insert_request", {"id": id, "request": request}),
                    *_beside_the_state(step, budget, opening=True),
                )
            except NoRow as guard:
                if guard.statement == "apply_budget_delta":
                    hold = Money.from_minor_units(terms.amount, terms.currency)
                    raise await budgets.why_refused(self.db, str(budget), hold) from None
                if guard.statement == "insert_delegation":
                    raise await self._why_not_inserted(id, terms.supplier) from None
            else:
                return step

    async def bar_supplier(self, supplier: str) -> list[str]:
        """Lets no new delegation go to the supplier, and gives the ids of its open ones."""
        named = {"supplier": supplier, "now": self.clock.now()}
        rows = await self.db.write(
            ("lock_supplier", named),
            ("revoke_supplier", named),
            ("open_delegations_of_supplier", named),
        )
        return [row["id"] for row in rows]

    async def _why_not_inserted(self, id: str, supplier: str) -> Exception:
        if await self.db.read_one("is_supplier_revoked", supplier=supplier):
            return NotAllowed(f"the identity of {supplier!r} is revoked. Nothing was held or sent.")
        return InvalidInput(f"the id {id!r} is taken, and an id is never reused")


def chain(first: gate.Step, second: gate.Step) -> gate.Step:
    """Two steps in a row, as one to save."""
    return second._replace(
        actions=first.actions + second.actions,
        records=first.records + second.records,
        budget_delta=gate.BudgetDelta(
            *map(sum, zip(first.budget_delta, second.budget_delta, strict=True))
        ),
        result=first.result if second.result is None else second.result,
    )


def _columns(step: gate.Step, **more: Any) -> dict[str, Any]:
    columns = step.view._asdict()
    del columns["detail"]
    columns.update(more, state=step.state, wake_at=step.wake_at, disputed=int(step.view.disputed))
    return columns


def _beside_the_state(step: gate.Step, budget: str | None, *, opening: bool = False) -> list[Write]:
    id = step.view.id
    writes: list[Write] = [
        ("insert_record", {"id": id, "seq": record.seq, "line": record.line})
        for record in step.records
    ]
    if step.result is not None:
        writes.append(("save_result", {"id": id, "result": step.result}))
    # Last, so that the one contended row is locked briefly.
    if budget is not None and (opening or any(step.budget_delta)):
        account = {"name": budget, "currency": step.view.currency}
        writes.append(("apply_budget_delta", step.budget_delta._asdict() | account))
    return writes
