"""Three silent failures, each shown with the plain A2A SDK and then with Holdback.

Run `make demo`. Every line that names a source was read from it, and a false one ends the run.
"""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Awaitable
from pathlib import Path

import httpx
from a2a.client import A2AClientError, Client, ClientConfig, ClientFactory
from a2a.helpers import new_text_message
from a2a.types import CancelTaskRequest, GetTaskRequest, Role, SendMessageRequest, Task, TaskState
from erp import Erp
from recipe import recipe_for
from stage import FalseClaim, Process, claim, heading, new_token, say, scene, until

import holdback

BUYER = "https://buyer.example"
READ, WRITE = "a2a.tasks:read", "a2a.tasks:write"
LEFT_BEHIND = ("erp.db*", "effects.db*", "holds.db*", "supplier.jwk", "oversight.jwk", "card.json")


class Demo:
    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        for pattern in LEFT_BEHIND:
            for path in directory.glob(pattern):
                path.unlink()
        holdback.SigningKey.generate().save(directory / "supplier.jwk")
        oversight = holdback.SigningKey.generate()
        oversight.save(directory / "oversight.jwk")
        self.directory = directory
        self.erp = Erp(directory)
        self.erp.create()
        self.gate = holdback.Gate(directory / "holds.db", delegator=BUYER, oversight=oversight)
        self.supplier, self.buyer = Process("supplier.py"), Process("buyer.py")
        self.stock_supplier = Process("stock_supplier.py")

    async def run(self) -> None:
        try:
            self.port, stock_port = await asyncio.gather(
                self.supplier.start(self.directory, 0), self.stock_supplier.start(self.directory)
            )
            self.url = f"http://127.0.0.1:{self.port}"
            self.stock_url = f"http://127.0.0.1:{stock_port}"
            print(
                "Each marked line is read from its source. The ERP is the supplier's order system."
            )
            heading('1. "Canceled" does not mean "undone"')
            await self.cancel_plainly()
            await self.cancel_with_holdback()
            heading("2. A token that can start a task, and never finish it")
            await self.orphan_plainly()
            await self.orphan_with_holdback()
            heading("3. A lost answer, from a supplier that has never heard of Holdback")
            await self.lose_an_answer_plainly()
            await self.lose_an_answer_with_holdback()
        finally:
            await self.stock_supplier.kill()
            await self.buyer.kill()
            await self.supplier.kill()
            await self.gate.close()
        print(f"\nEvery claim held. The buyer's store is {self.directory / 'holds.db'}.")

    async def cancel_plainly(self) -> None:
        scene("With the plain SDK")
        async with self.plain_client(f"{self.url}/plain", self.mint(READ, WRITE)) as client:
            say("The buyer orders 40 chairs, tires of waiting, and cancels.")
            task = await send(client, "40 chairs")
            await until("the order", lambda: self.erp.open_orders("plain"))
            task = await client.cancel_task(CancelTaskRequest(id=task.id))
            claim("task", state_of(task), state_of(task) == "canceled")
            self.claim_orders("plain", 1, "is still open", bad=True)

            say("The buyer believes it, frees the budget, and orders again.")
            await send(client, "40 chairs, today")
            await until("the second order", lambda: self.erp.open_orders("plain")[1:])
            self.claim_orders("plain", 2, "are open: 80 chairs, and no error anywhere", bad=True)

    async def cancel_with_holdback(self) -> None:
        scene("With Holdback")
        await self.gate.set_budget("furniture", "5000.00 USD")
        async with httpx.AsyncClient() as http:
            card = await http.get(f"{self.url}/guarded/.well-known/agent-card.json")
        (self.directory / "card.json").write_text(card.text)
        token = self.mint(READ, WRITE)["access_token"]
        await self.buyer.start(self.directory, f"{self.url}/guarded", DEMO_TOKEN=token)

        say("The same order, and the same cancel. The supplier's ERP is slow to void it.")
        self.erp.hold_up_voids(True)
        await self.buyer.tell("order")
        await until("the order", lambda: self.erp.open_orders("guarded"))
        await self.buyer.tell("revoke")
        order = await self.requisition()
        await reaches(order, task="canceled")
        self.claim_orders("guarded", 1, "is still open")
        await self.claim_hold(order, "revocation_pending_compensation")

        say("The supplier goes down. The buyer is killed (-9), and restarted.")
        await self.supplier.kill()
        await self.buyer.kill()
        await self.buyer.start(self.directory, f"{self.url}/guarded", DEMO_TOKEN=token)
        await reaches(order, obligation="compensation_unconfirmed")
        await self.claim_hold(order, "compensation_unconfirmed")

        say("The buyer tries to order again.")
        refusal = await self.buyer.tell("reorder")
        claim("buyer", refusal, refusal == "CompensationUnconfirmedError")
        self.claim_orders("guarded", 1, "is open, and no second order was sent")

        say("The supplier comes back, voids the order, reads it back, and signs a receipt.")
        self.erp.hold_up_voids(False)
        await self.supplier.start(self.directory, self.port)
        await reaches(order, obligation="closed")
        claim("ERP", "no order is open", not self.erp.open_orders("guarded"))
        held = (await self.gate.budget("furniture")).held
        story = f"closed as {order.view.reason}; {held} held"
        claim("store", story, order.view.reason == "compensated" and not held.minor_units)

        say("Only now may the buyer order again.")
        await self.buyer.tell("reorder")
        await reaches(await self.requisition(), reason="completed")
        self.claim_orders("guarded", 1, "is open: 40 chairs")
        spent = (await self.gate.budget("furniture")).spent
        claim("store", f"{spent} spent", spent == holdback.Money("1250.00 USD"))
        await self.buyer.kill()

    async def orphan_plainly(self) -> None:
        scene("With the plain SDK")
        say(
            f"An orchestrator holds {READ} and {WRITE}. Its planner, being careful, "
            "keeps only write, and asks an executor for a code review."
        )
        async with self.plain_client(f"{self.url}/review", self.mint(WRITE)) as client:
            task = await send(client, "Review the release")
            await until("the review to start", self.erp.slots)
            say("The executor takes a review slot, and asks a question that nobody will see.")
            for verb, call in (
                ("read", client.get_task(GetTaskRequest(id=task.id))),
                ("cancel", client.cancel_task(CancelTaskRequest(id=task.id))),
            ):
                status = await status_of(call)
                claim("task", f"{verb}: HTTP {status}", status == 403, bad=True)
        claim("ERP", "the orphan keeps its slot", self.erp.slots() == [task.id], bad=True)

    async def orphan_with_holdback(self) -> None:
        scene("With Holdback")
        say("The same chain, the same token, and the same executor, which has no Holdback in it.")
        url, slots = f"{self.url}/review", self.erp.slots()
        hops = [
            {"name": "orchestrator", "scopes": [READ, WRITE]},
            {"name": "planner", "scopes": [WRITE]},
        ]
        async with self.gate.running():
            executor = await self.gate.connect(url, token=self.mint(WRITE), hops=hops)
            try:
                await ask_for_review(executor)
                raise FalseClaim("the narrowed token was admitted")
            except holdback.CapabilityScopeDivergence as error:
                refusal = error
            named = refusal.missing == [READ] and "planner" in str(refusal)
            claim("buyer", f"CapabilityScopeDivergence: {refusal}", named)
            claim("ERP", "no new slot is taken", self.erp.slots() == slots)
            claim("store", "nothing is held", not await self.gate.holds())

            say("The planner mints what the error asks for, reads the question, and answers it.")
            token = self.mint(*refusal.detail["mint"].split())
            executor = await self.gate.connect(url, token=token)
            review = await ask_for_review(executor)
            await reaches(review, task="interrupted")
            await review.answer("main")
            await reaches(review, obligation="closed")
            claim("store", f"closed as {review.view.reason}", review.view.reason == "completed")
            claim("ERP", "its slot is free again", self.erp.slots() == slots)

    async def lose_an_answer_plainly(self) -> None:
        scene("With the plain SDK")
        async with self.plain_client(f"{self.stock_url}/north", self.mint(READ, WRITE)) as client:
            say("The buyer orders 20 lamps. A gateway on the way loses the answer.")
            await self.stock_supplier.tell("lose the next answer")
            status = await status_of(send(client, "20 lamps"))
            claim("buyer", f"HTTP {status}, and no task to read or cancel", status == 504, bad=True)
            await until("the order", lambda: self.erp.open_orders("north"))
            self.claim_orders("north", 1, "is open all the same", bad=True)

            say("The buyer takes the error for a failure, and tries again.")
            await send(client, "20 lamps")
            await until("the second order", lambda: self.erp.open_orders("north")[1:])
            self.claim_orders("north", 2, "are open: 40 lamps", bad=True)

    async def lose_an_answer_with_holdback(self) -> None:
        scene("With Holdback")
        say(
            "This supplier signs nothing. The buyer has a recipe for its order API instead: "
            "how to find an order, void it, read it back, and bar its reference."
        )
        await self.gate.set_budget("lighting", "5000.00 USD")
        token = self.mint(READ, WRITE)
        headers = {"Authorization": f"Bearer {token['access_token']}"}
        api = httpx.AsyncClient(base_url=f"{self.stock_url}/api", headers=headers)
        async with api, self.gate.running():
            url = f"{self.stock_url}/south"
            supplier = await self.gate.connect(url, token=token, recipe=recipe_for(api))
            terms: holdback.Terms = {"skill": "procure", "budget": "lighting"}

            say("One ordinary order comes first. No search is believed that cannot find that one.")
            sample = await supplier.delegate("1 lamp", hold="60.00 USD", **terms)
            await reaches(sample, reason="completed")
            self.claim_orders("south", 1, "is open: 1 lamp")

            say("Then the same 20 lamps, to be paid for on delivery, and the same lost answer.")
            await self.stock_supplier.tell("lose the next answer")
            terms |= {"key": "req-813", "settle": "manual"}
            order = await supplier.delegate("20 lamps", hold="1250.00 USD", **terms)
            in_doubt = order.view.task == "in_doubt" and order.held == holdback.Money("1250.00 USD")
            claim("store", f"task {order.view.task}; {order.held} held", in_doubt)
            (lamps,) = await until("the order", lambda: self.erp.open_orders("south")[1:])

            say("The buyer tries again, and gets the delegation that it already has.")
            again = await supplier.delegate("20 lamps", hold="1250.00 USD", **terms)
            claim("store", "no second hold", again.id == order.id)
            self.claim_orders("south", 2, "are open, and no third order was sent")

            say("The buyer revokes. The recipe finds the order and asks to void it: 202 Accepted.")
            await order.revoke("no longer needed")
            await until("a read-back after the request to void", self.erp.a_void_was_chased)
            is_open = self.erp.status_of(lamps) == "open"
            claim(
                "ERP", f"{lamps} was read back, and is still open: a clerk has yet to act", is_open
            )
            view, held = await order.refresh(), (await self.gate.budget("lighting")).held
            claim("store", f"{view.obligation}; {held} held", held == holdback.Money("1250.00 USD"))

            say("The clerk voids the order, and tells nobody. The recipe reads it back again.")
            self.erp.grant_void_requests()
            await reaches(order, obligation="closed")
            once = self.erp.status_of(lamps) == "void" and self.erp.void_requests() == [lamps]
            claim("ERP", f"{lamps} is void, after one request", once)
            claim("ERP", "its reference is barred, so no more can land", self.erp.is_barred(lamps))
            view, budget = order.view, await self.gate.budget("lighting")
            observed = (view.reason, view.basis) == ("compensated", "observed")
            claim("store", f"closed as {view.reason}; {view.basis}, with nobody ruling", observed)
            agrees = budget.spent == holdback.Money("60.00 USD") and not budget.held.minor_units
            claim("store", f"{budget.held} held; {budget.spent} spent, on the 1 lamp", agrees)

    async def requisition(self) -> holdback.Delegation:
        if (order := await self.gate.find("req-812")) is None:
            raise FalseClaim("the store has no requisition req-812")
        return order

    def claim_orders(self, agent: str, count: int, text: str, *, bad: bool = False) -> None:
        orders = self.erp.open_orders(agent)
        claim("ERP", f"{' and '.join(orders) or 'no order'} {text}", len(orders) == count, bad=bad)

    async def claim_hold(self, order: holdback.Delegation, obligation: str) -> None:
        view, held = await order.refresh(), (await self.gate.budget("furniture")).held
        stays = view.obligation == obligation and held == holdback.Money("1250.00 USD")
        claim("store", f"task {view.task}; {view.obligation}; {held} held", stays)

    def mint(self, *scopes: str) -> dict[str, str]:
        """Stands for an OAuth server, and gives its token response."""
        token, scope = new_token(), " ".join(scopes)
        self.erp.grant(token, BUYER, scope)
        return {"access_token": token, "scope": scope}

    @contextlib.asynccontextmanager
    async def plain_client(self, url: str, token: dict[str, str]) -> AsyncIterator[Client]:
        headers = {"Authorization": f"Bearer {token['access_token']}"}
        async with httpx.AsyncClient(headers=headers, timeout=60) as http:
            config = ClientConfig(streaming=False, polling=True, httpx_client=http)
            yield await ClientFactory(config).create_from_url(url)


async def send(client: Client, text: str) -> Task:
    request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))
    (response,) = [response async for response in client.send_message(request)]
    return response.task


async def ask_for_review(executor: holdback.Supplier) -> holdback.Delegation:
    return await executor.delegate("Review the release", skill="code-review", hold="40.00 USD")


async def status_of(call: Awaitable[Task]) -> int:
    try:
        await call
    except A2AClientError as error:
        if not isinstance(error.__cause__, httpx.HTTPStatusError):
            raise
        return error.__cause__.response.status_code
    return 200


async def reaches(delegation: holdback.Delegation, **expected: str) -> None:
    async def matches() -> bool:
        return expected.items() <= (await delegation.refresh())._asdict().items()

    await until(f"the store to read {expected}", matches)


def state_of(task: Task) -> str:
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


if __name__ == "__main__":
    os.environ["no_proxy"] = "127.0.0.1"
    try:
        asyncio.run(Demo(Path(sys.argv[1] if sys.argv[1:] else "out/demo")).run())
    except FalseClaim as error:
        sys.exit(f"\nThis is not what the story says: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
