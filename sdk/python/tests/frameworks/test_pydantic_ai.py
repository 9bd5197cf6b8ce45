import asyncio
import json

import httpx
import pytest
from books import Books
from buying_tool import buying_agent, guarded_order
from pydantic_ai.models.test import TestModel
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from stock_agent import serve


class Shop(Books):
    """The books as an HTTP API. `fault` is what goes wrong with the next order."""

    fault = None

    def app(self):
        async def place(request):
            asked = await request.json()
            if self.fault in ("refused", "lost"):
                return Response(status_code=409 if self.fault == "refused" else 502)
            return JSONResponse(await self.place({"fault": self.fault}, key=asked["reference"]))

        async def find(request):
            return JSONResponse(await self.find(None, key=request.query_params["reference"]))

        async def cancel(request):
            return JSONResponse(await self.cancel(request.path_params))

        routes = [
            Route("/orders", place, methods=["POST"]),
            Route("/orders", find),
            Route("/orders/{id}", lambda request: JSONResponse(self.get(**request.path_params))),
            Route("/orders/{id}/cancel", cancel, methods=["POST"]),
        ]
        return Starlette(routes=routes)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture
async def gate(new_gate):
    gate = new_gate()
    await gate.set_budget("agent", "2000.00 USD")
    async with gate.running():
        yield gate


@pytest.fixture
async def place(gate, shop):
    async with serve(shop.app()) as url, httpx.AsyncClient(base_url=url, timeout=None) as http:
        yield guarded_order(gate, http)


async def what_the_model_reads(place, **options):
    """The mock model calls each tool, and then repeats what it was told."""
    run = await buying_agent(TestModel(), place, **options).run("Buy chairs.")
    return json.loads(run.output)["buy"]


async def test_the_model_reads_its_order_and_then_that_the_budget_is_spent(place, shop):
    assert await what_the_model_reads(place) == {"ordered": "yes", "order": shop.orders[0]}
    refusal = await what_the_model_reads(place)
    assert (refusal["ordered"], "budget" in refusal["why"], len(shop.orders)) == ("no", True, 1)


async def test_the_model_is_told_a_refusal_from_a_lost_answer(place, shop, gate):
    shop.fault = "refused"
    assert await what_the_model_reads(place) == {"ordered": "no", "why": "never_started"}
    shop.fault = "lost"
    assert (await what_the_model_reads(place, patience=0))["ordered"] == "unknown"
    assert [it.view.held for it in await gate.holds()] == [125_000]


async def test_stopping_the_run_revokes_the_order_and_holds_until_it_is_undone(place, shop, gate):
    shop.fault = "slow"
    run = asyncio.create_task(what_the_model_reads(place))
    await shop.placed.wait()
    run.cancel()
    await asyncio.wait([run])

    [order] = await gate.holds()
    assert (run.cancelled(), order.view.detail["undo"]["cause"]) == (True, "revoked")
    assert (shop.statuses, order.view.held) == (["placed"], 125_000)
    shop.may_answer.set()
    assert (await order.settled(timeout=60)).reason == "compensated"
    assert shop.statuses == ["cancelled"]
