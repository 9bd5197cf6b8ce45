"""An orchestrator, a planner and an executor. Revoking at the top undoes the order at the bottom.

Run it with: python chain.py. The three share a process only to keep the example short.
"""

import asyncio
import tempfile
from pathlib import Path

import oauth
from hosting import Agent, card_of, serving

import holdback
from holdback.core import AuditRecord

ORCHESTRATOR = "https://orchestrator.example"
PLANNER = "https://planner.example"
EXECUTOR = "https://executor.example"


class Executor(Agent):
    """Places the order."""

    skill = "order"
    scopes = ("orders:write",)

    def __init__(self, directory: Path) -> None:
        self.orders: dict[str, str] = {}
        self.ordered = asyncio.Event()
        self.ledger = holdback.Ledger(
            directory / "executor.db", issuer=EXECUTOR, signer=holdback.SigningKey.generate()
        )

        @self.ledger.effect("purchase_order", lease=30)
        async def place(order: str, *, key: str) -> None:
            self.orders[key] = order
            print(f"order: placed {order}")

        @place.undo
        async def void(order: str, *, key: str) -> None:
            self.orders.pop(key, None)
            print(f"order: voided {order}")

        self.place = place

    async def work(self, request: str, token: str) -> None:
        await self.place(request)
        self.ordered.set()
        await asyncio.Event().wait()  # For a delivery date that never comes.


class Planner(Agent):
    """Decides what to order, and hands that on."""

    skill = "plan"
    # What it passes on is among what it asks for, so that the hop above keeps it.
    scopes = ("plans:write", "orders:write")

    def __init__(self, directory: Path, executor_url: str) -> None:
        self.executor_url = executor_url
        self.gate = holdback.Gate(
            directory / "planner.db",
            delegator=PLANNER,
            # After a restart the caller's token is gone, and an undo may still be owed.
            credentials=lambda peer: oauth.issue(
                PLANNER, ["orders:write", "tasks:read", "tasks:undo"]
            ),
            on_record=lambda record: report("plan", record),
        )
        self.ledger = holdback.Ledger(
            directory / "planner.db", issuer=PLANNER, signer=holdback.SigningKey.generate()
        )
        self.onward = self.ledger.onward(self.gate)

    async def work(self, request: str, token: str) -> None:
        card = await card_of(self.executor_url)
        token = oauth.narrow(token, PLANNER, card, "order")
        executor = await self.gate.connect(self.executor_url, card=card, token=token)
        child = await self.onward.delegate(executor, "40 chairs", skill="order", hold="1200.00 USD")
        await child.result()
        if child.view.task != "completed":
            raise RuntimeError(f"the order ended as {child.view.task}")


async def orchestrate(directory: Path, planner_url: str, ordered: asyncio.Event) -> None:
    token = oauth.issue(
        ORCHESTRATOR, ["billing:admin", "orders:write", "plans:write", "tasks:read", "tasks:undo"]
    )
    card = await card_of(planner_url)
    gate = holdback.Gate(directory / "orchestrator.db", delegator=ORCHESTRATOR)
    async with gate.running():
        token = oauth.narrow(token, ORCHESTRATOR, card, "plan")
        planner = await gate.connect(planner_url, card=card, token=token)
        plan = await planner.delegate("Furnish the office", skill="plan", hold="1250.00 USD")
        await ordered.wait()
        await plan.revoke()
        view = await plan.settled(timeout=120)
        print(f"orchestrator: closed as {view.reason}, with {plan.held} held")


def report(who: str, record: AuditRecord) -> None:
    if record.event == "closed":
        print(f"{who}: holds the executor's receipt")


async def main(directory: Path) -> None:
    executor = Executor(directory)
    async with serving(executor) as executor_url:
        planner = Planner(directory, executor_url)
        async with planner.gate.running(), serving(planner) as planner_url:
            await orchestrate(directory, planner_url, executor.ordered)
    print(f"open orders: {len(executor.orders)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        asyncio.run(main(Path(directory)))
