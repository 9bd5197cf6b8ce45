"""A supplier's ledger and its one effect, with a downstream system that a test can hold up."""

import asyncio
import contextlib

import holdback

HOLD = "1250.00 USD"
# Long enough that a loaded machine does not run it out.
LEASE_SECONDS = 120


class Shop:
    def __init__(self, directory, **options):
        self.orders = {}
        self.log = []
        self.events = []
        self.in_flight = asyncio.Event()
        self.may_land = asyncio.Event()
        self.may_land.set()
        self.ledger = holdback.Ledger(
            directory / "effects.db",
            issuer="https://supplier.example",
            signer=holdback.SigningKey.generate(),
            answer_within=0.3,
            on_record=lambda record: self.events.append(record.event),
            **{"trust_message": True} | options,
        )

        @self.ledger.effect("purchase_order", lease=LEASE_SECONDS)
        async def place(item, *, key):
            self.in_flight.set()
            await self.may_land.wait()
            self.orders[key] = item
            self.log.append("placed")
            return "PO-1"

        @place.undo
        async def void(item, *, key):
            self.orders.pop(key, None)
            self.log.append("voided")

        @place.verify
        async def is_void(*, key):
            return key not in self.orders

        self.place = place

    @contextlib.asynccontextmanager
    async def running(self):
        async with self.ledger.running():
            try:
                yield self
            finally:
                self.may_land.set()


async def race_the_cancel(shop, supplier, message, until, ends=("canceled",)):
    """The order lands after the control plane has ended the task. Only its undo frees the hold."""
    shop.may_land.clear()
    order = await supplier.delegate(message, hold=HOLD, poll_every=0.3)
    await until(shop.in_flight.is_set)
    await order.revoke()

    async def has_ended():
        return (await order.refresh()).task in ends

    await until(has_ended)
    await until(lambda: "fenced" in shop.events)
    assert ((await order.refresh()).held, shop.log) == (125000, [])

    shop.may_land.set()
    await order.retry()
    view = await order.settled(timeout=60)
    assert (shop.log, shop.orders) == (["placed", "voided"], {})
    assert (view.reason, view.released) == ("compensated", 125000)
    return order
