"""A buyer with recipes, approvals and returns: what it records, and how a test takes it up."""

import json
import shutil
import tempfile
from pathlib import Path

from reading import BUYER, evidence_in, rows

import holdback
from holdback.testing import FakeClock

NOW = 1_798_192_000_000


class Buyer:
    """Its shop's books are `orders`, by Holdback's key."""

    def __init__(self, store, orders, now, **options):
        self.orders, self.clock, self.is_down = orders, FakeClock(now), False
        self.gate = holdback.Gate(store, delegator=BUYER, clock=self.clock, **options)
        steps = {"find": self._find, "undo": self._undo, "verify": self._verify}
        steps |= {"price": lambda it: it["price"], "fee": lambda it: it["fee"]}
        declare = self.gate.effect("order", supplier="https://shop.example", lease=60, **steps)
        self._order = declare(self.place)

    async def buy(self, name, hold="100.00 USD", request=None, **terms):
        request = {"id": name, "price": hold, "fee": None} | (request or {})
        return await self._order(request, key=name, hold=hold, **{"budget": "team"} | terms)

    async def work_until(self, order, has_happened):
        for _ in range(200):
            if has_happened(await order.refresh()):
                return
            await self.gate.run_due()
            self.clock.advance(5)
        raise AssertionError(f"{order.view} went no further")

    def place(self, request, *, key):
        if request.get("lose") != "request":
            self.orders[key] = request | {"stands": True}
        if "lose" in request:
            raise ConnectionError
        return self.orders[key]

    def _find(self, request, *, key):
        return [self.orders[key]] if key in self.orders else []

    def _undo(self, found):
        if self.is_down:
            raise holdback.NotApplied("the shop is down")
        self._stored(found)["stands"] = False

    def _verify(self, found):
        return not self._stored(found)["stands"]

    def _stored(self, found):
        return next(it for it in self.orders.values() if it["id"] == found["id"])


async def record(store):
    """Gives what a test needs beside the store, and every state that was saved on the way."""
    key, states = holdback.SigningKey.generate(), {}

    def keep_states(_):
        states.update(dict.fromkeys(rows(store, "SELECT state FROM holdback_delegations")))

    buyer = Buyer(store, {}, NOW, oversight=key, on_record=keep_states)
    gate, signed = buyer.gate, {"by": "ann", "signer": key}
    await gate.declare_unit("USDC", 6)
    await gate.set_budget("compute", "50 USDC")
    await gate.set_budget("company", "90000.00 USD")
    terms = {"period": "year", "per_call": "5000.00 USD", "approval_over": "1000.00 USD"}
    await gate.set_budget("team", "20000.00 USD", parent="company", **terms)
    await _close_some(buyer, signed)
    await gate.freeze("compute", by="ann", reason="in review")
    await _leave_some_open(buyer)
    await gate.close()

    later = {it: await _late_approval(store, buyer, it, signed) for it in ("awaiting", "raising")}
    beside = {"now": buyer.clock.now(), "orders": buyer.orders, "approvals": later}
    return json.loads(json.dumps(beside)), [state for (state,) in states]


async def _close_some(buyer, signed):
    await buyer.buy("credits", "7.5 USDC", budget="compute")
    await buyer.buy("paid", actor="planner", labels={"site": "leeds"}, summary="a desk")
    overrun = await buyer.buy("overrun", request={"price": "130.00 USD"})
    await overrun.acknowledge(by="ann")
    corrected = await buyer.buy("corrected")
    await corrected.correct("80.00 USD", reason="a discount", **signed)

    raised = await buyer.buy("raised", settle="manual")
    await raised.raise_to("150.00 USD", by="bob", reason="delivery")
    await raised.accept("140.00 USD", reference="INV-7")
    denied = await buyer.buy("denied", "2000.00 USD")
    await denied.deny(reason="too dear", **signed)
    approved = await buyer.buy("approved", "2000.00 USD")
    await approved.approve(**signed)
    await buyer.work_until(approved, lambda it: it.reason)

    returned = await buyer.buy("returned", request={"fee": "5.00 USD"})
    await returned.take_back("the wrong colour", fee_cap="5.00 USD")
    await buyer.work_until(returned, lambda it: it.total == 500)
    absent = await buyer.buy("absent", request={"lose": "request"})
    await buyer.work_until(absent, lambda it: it.basis == "assumed")


async def _leave_some_open(buyer):
    buyer.is_down = True
    await (await buyer.buy("returning")).take_back("not needed")
    await (await buyer.buy("undoing", settle="manual")).revoke("not needed")
    await buyer.gate.run_due()
    await buyer.buy("awaiting", "2000.00 USD")
    await (await buyer.buy("raising", settle="manual")).raise_to("1500.00 USD")
    await buyer.buy("lost", request={"lose": "answer"})


async def _late_approval(store, buyer, name, signed):
    """One that the store has not seen, since the private key is not kept."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(shutil.copy(store, folder))
        gate = holdback.Gate(copy, delegator=BUYER, clock=buyer.clock)
        await (await gate.find(name)).approve(**signed)
        await gate.close()
        [approval] = [it for it in evidence_in(copy) if it not in evidence_in(store)]
    return approval["jws"]
