"""Three weeks of a company's purchases, made for real through the Python SDK on a faster clock."""

import itertools
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any, Unpack

import holdback
from holdback import Delegation, Gate, SigningKey, Terms
from holdback.testing import FakeClock, FakeSupplier

Order = dict[str, Any]

GOODS = ["printer paper", "light bulbs", "cables", "coffee", "markers", "batteries"]


class Shop:
    """A supplier that has never heard of Holdback, and the recipes that the buyer has for it."""

    def __init__(self) -> None:
        self.orders: list[Order] = []
        self.delayed: list[str] = []
        self._numbers = itertools.count(2201)

    def place(self, request: Order, *, key: str) -> Order:
        if request.get("trouble") == "delayed":
            self.delayed.append(key)
            raise ConnectionError
        self.orders.append(request | {"id": f"PO-{next(self._numbers)}", "key": key, "open": True})
        return self.orders[-1]

    def find(self, request: Order, *, key: str) -> list[Order]:
        return [order for order in self.orders if order["key"] == key]

    def cancel(self, found: Order) -> None:
        self._stored(found)["open"] = False

    def is_cancelled(self, found: Order) -> bool:
        return not self._stored(found)["open"]

    def _stored(self, found: Order) -> Order:
        return next(order for order in self.orders if order["id"] == found["id"])


class Buyer:
    def __init__(self, store: Path, key: SigningKey, shop: Shop, clock: FakeClock | None) -> None:
        gate = Gate(store, delegator="https://buyer.example", oversight=key, clock=clock)
        self.gate = gate
        self.order = gate.effect(
            "order",
            supplier="https://office.example",
            lease=60,
            find=shop.find,
            undo=shop.cancel,
            verify=shop.is_cancelled,
            price=lambda order: order["price"],
        )(shop.place)
        # What is booked here cannot be undone by any call.
        self.book = gate.effect(
            "book", supplier="https://venues.example", lease=60, find=shop.find
        )(shop.place)

    async def buy(
        self, what: str, hold: str, request: Order | None = None, **terms: Unpack[Terms]
    ) -> Delegation:
        usual: Terms = {"budget": "operations", "actor": "buying-agent", "summary": what}
        whole = {"item": what, "price": hold} | (request or {})
        return await self.order(whole, hold=hold, **usual | terms)


async def fill(store: Path, key: SigningKey, shop: Shop) -> None:
    clock = FakeClock(int(1000 * (time.time() - timedelta(days=21).total_seconds())))
    buyer = Buyer(store, key, shop, clock)

    async def wait_until(has_happened: Callable[[], object], work: Delegation) -> None:
        """Runs the worker, and skips the waits between its steps."""
        for _ in range(200):
            if has_happened():
                return
            clock.advance(20)
            await buyer.gate.run_due()
            await work.refresh()
        raise RuntimeError(f"{work!r} did not get there")

    await _set_budgets(buyer.gate)
    for day, goods in zip(range(18), itertools.cycle(GOODS)):
        clock.advance(timedelta(days=1))
        price, budget = f"{140 + day * 37 % 400}.00 USD", "operations" if day % 3 else "marketing"
        await buyer.buy(
            f"{day + 2} boxes of {goods}", price, budget=budget, labels={"site": "leeds"}
        )
    await buyer.buy("API credits", "75.5 USDC", budget="compute")
    await buyer.gate.freeze("compute", by="ann@buyer.example", reason="the contract is in review")

    returned = await buyer.buy("12 green chairs", "840.00 USD", key="req-790")
    await returned.take_back("the wrong colour")
    await wait_until(lambda: not returned.total.minor_units, returned)
    await buyer.buy("Courier to Berlin", "90.00 USD", {"price": "131.40 USD"})

    await buyer.book(
        {"item": "Studio"}, hold="220.00 USD", budget="marketing", summary="Photo studio"
    )

    # No order is found within the lease, so the hold is freed. Then the order lands after all.
    late = await buyer.book(
        {"trouble": "delayed"}, hold="600.00 USD", budget="marketing", summary="Meeting room"
    )
    await wait_until(lambda: late.view.reason, late)
    shop.place({"item": "Meeting room"}, key=shop.delayed.pop())
    await wait_until(lambda: late.view.disputed, late)

    clock.advance(timedelta(days=2))
    hall = await buyer.book(
        {"item": "Conference hall", "date": "2027-03-12"},
        hold="4800.00 USD",
        budget="marketing",
        actor="events-agent",
        summary="Conference hall, 12 March",
        settle="manual",
    )
    await hall.revoke("the event has moved")
    await wait_until(lambda: hall.view.obligation == "escalated", hall)

    async with FakeSupplier(clock=clock) as signing:
        acme = await buyer.gate.connect(signing.url, updates="poll")
        signing.undo = "irreversible"
        signs = await acme.delegate("Engraved door signs", hold="1150.00 USD", budget="operations")
        await signing.next_order()
        await signs.revoke()
        await wait_until(lambda: signs.view.obligation == "escalated", signs)

        desks = await acme.delegate("6 standing desks", hold="1080.00 USD", budget="operations")
        await signing.next_order()
        signing.down = True
        await desks.revoke()
        await wait_until(lambda: desks.view.obligation == "compensation_unconfirmed", desks)

    clock.advance(timedelta(hours=20))
    await buyer.buy("40 office chairs", "3200.00 USD", key="req-812", labels={"site": "leeds"})
    await buyer.buy("A 3D printer", "2450.00 USD", actor="lab-agent")
    quoted = await buyer.buy("Network cabling", "1000.00 USD", settle="manual")
    await quoted.raise_to("1400.00 USD", reason="the quote came in higher")
    await buyer.gate.close()


async def _set_budgets(gate: holdback.Gate) -> None:
    await gate.declare_unit("USDC", 6)
    await gate.set_budget("company", "30000.00 USD")
    await gate.set_budget(
        "operations", "20000.00 USD", parent="company", period="month", approval_over="1200.00 USD"
    )
    await gate.set_budget("marketing", "8000.00 USD", parent="company", period="quarter")
    await gate.set_budget("compute", "500 USDC")
