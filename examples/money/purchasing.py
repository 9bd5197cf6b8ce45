"""One purchase as a finance team sees it: approved, raised, overrun, corrected and returned.

    python purchasing.py

It needs `holdback[testing]`, whose supplier runs in this process. It keeps nothing.
"""

import asyncio
import tempfile
from pathlib import Path

import holdback
from holdback.testing import FakeSupplier


async def set_up(gate: holdback.Gate) -> None:
    await gate.set_budget("company", "5000.00 USD", period="quarter")
    await gate.set_budget(
        "ops", "2000.00 USD", parent="company", period="month", approval_over="1200.00 USD"
    )


async def buy(gate: holdback.Gate, shop: FakeSupplier, treasury: holdback.SigningKey) -> None:
    acme = await gate.connect(shop.url)
    order = await acme.delegate(
        "40 chairs",
        hold="1000.00 USD",
        budget="ops",
        actor="buying-agent",
        labels={"site": "leeds"},
        settle="manual",
    )

    await order.raise_to("1400.00 USD", reason="quoted")  # Over the threshold, so it waits.
    print(f"raise {order.view.approval}: {order.held} is held")
    async for waiting in gate.delegations(needs_person=True):  # In any process.
        await waiting.approve(by="ann", signer=treasury)
    await order.approved(timeout=30)
    print(f"raise {order.view.approval}: {order.held} is held")

    try:
        await acme.delegate("10 desks", hold="900.00 USD", budget="ops")
    except holdback.BudgetExceeded as refusal:
        print(f"desks refused by {refusal.detail['budget']}: {refusal.detail['cause']}")

    (await shop.next_order()).complete()
    await order.result(timeout=30)

    await order.accept("1450.00 USD", over=True, reference="INV-2291")
    await order.correct("1435.00 USD", by="ann", reason="credit note 17", signer=treasury)
    print(f"paid: {order.total}")

    shop.fee = "35.00 USD"
    sent_back = await order.take_back("wrong colour", fee_cap="50.00 USD")
    closed = await sent_back.settled(timeout=30)  # A timeout raises, and credits nothing.
    print(f"return {closed.reason}: {order.total} stays spent")


async def report(gate: holdback.Gate) -> None:
    async for entry in gate.journal(label="site=leeds"):
        print(f"{entry.event:<12}{entry.held:>10}{entry.spent:>10}  {entry.by or '-'}")
    print(f"available: {(await gate.budget('ops')).available}")


async def main(store: Path) -> None:
    treasury = holdback.SigningKey.generate()
    gate = holdback.Gate(
        store, delegator="https://buyer.example", oversight=treasury, require_budget=True
    )
    async with FakeSupplier() as shop, gate.running():
        await set_up(gate)
        await buy(gate, shop, treasury)
        await report(gate)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(main(Path(directory, "holds.db")))
