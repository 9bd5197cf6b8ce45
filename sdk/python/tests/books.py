"""The books of a supplier that has never heard of Holdback, for the tests of recipes."""

import asyncio

import holdback

HOLD = {"hold": "100.00 USD"}
PSP = "https://psp.example"


class Books:
    """It ignores repeated keys, and will cancel an order twice."""

    def __init__(self):
        self.orders = []
        self.cancels = []
        self.placed = asyncio.Event()
        self.may_answer = asyncio.Event()

    @property
    def statuses(self):
        return [order["status"] for order in self.orders]

    def add(self, reference, **fields):
        number = len(self.orders) + 1
        self.orders.append({"id": f"po-{number}", "reference": reference, "status": "placed"})
        self.orders[-1].update(fields)
        return self.orders[-1]

    def get(self, id):
        return next(order for order in self.orders if order["id"] == id)

    async def place(self, request, *, key):
        """The request's `fault` says what goes wrong."""
        fault = request.get("fault")
        if fault == "refused":
            raise holdback.NotApplied
        order = None if fault == "never arrives" else self.add(key, **request)
        if fault == "slow":
            self.placed.set()
            await self.may_answer.wait()
        elif fault:
            raise ConnectionError("Bearer s3cret")
        return order

    async def find(self, request, *, key):
        return [order for order in self.orders if order["reference"] == key]

    async def cancel(self, order):
        self.cancels.append(order["id"])
        self.get(order["id"])["status"] = "cancelled"

    async def is_cancelled(self, order):
        return self.get(order["id"])["status"] == "cancelled"

    @property
    def steps(self):
        return {"find": self.find, "undo": self.cancel, "verify": self.is_cancelled, "lease": 60}

    def guard(self, gate, **options):
        return gate.effect("order", supplier=PSP, **self.steps | options)(self.place)
