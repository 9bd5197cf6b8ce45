"""`recipe=`, against the official A2A and MCP servers with nothing of Holdback's in them."""

import asyncio
import contextlib
from typing import Any

import httpx
import pytest
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.tasks import TaskUpdater
from a2a.types import Part
from books import HOLD, Books
from google.protobuf.json_format import ParseDict
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from stock_agent import DIALECTS, Agent

import holdback
import holdback.mcp
from holdback.testing import FakeClock
from holdback.testing._loopback import listen, serving


@pytest.fixture
def books():
    return Books()


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
async def gate(new_gate, clock):
    gate = new_gate(clock=clock)
    async with gate.running():
        yield gate


class LosesAnswers(httpx.AsyncHTTPTransport):
    """To a request that has the word `lost` in it."""

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        if b"lost" in request.content:
            await response.aread()
            raise httpx.ReadError("the answer is lost")
        return response


@pytest.fixture
async def lossy():
    async with httpx.AsyncClient(transport=LosesAnswers()) as http:
        yield http


async def closed(order, clock):
    view = await clock.fast_forward(order.settled(), step=5)
    return view.reason, view.basis


# A2A.


class Seller(Agent):
    def __init__(self, books, *dialect):
        super().__init__(*dialect, cooperative=False)
        self.books = books

    async def execute(self, context, event_queue):
        text = context.get_user_input()
        if text == "thrones":
            return await event_queue.enqueue_event(new_text_message("out of stock"))
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        order = self.books.add(context.message.metadata["holdback/key"], task=context.task_id)
        await task.start_work()
        if text == "slow":
            self.books.placed.set()
            await asyncio.Event().wait()
        await task.add_artifact([ParseDict({"data": order}, Part())])
        await task.complete()


@pytest.fixture
async def url(books):
    async with Seller(books).running() as seller:
        yield seller.url


async def test_the_guides_example(gate, books, url):
    recipe = holdback.Recipe(
        "acme",
        find=books.find,  # By `key`, which is in the message's metadata as `holdback/key`.
        undo=books.cancel,
        verify=books.is_cancelled,
        refused=lambda answer: answer == "out of stock",
        lease=600,
    )
    acme = await gate.connect(url, recipe=recipe)

    view = await (await acme.delegate("thrones", **HOLD)).settled()
    assert (view.reason, view.basis, view.released) == ("never_started", "observed", 10000)


@pytest.mark.parametrize("dialect", DIALECTS, ids="-".join)
async def test_an_agents_order_outlives_its_cancel_and_is_undone(gate, books, clock, dialect):
    told = []

    async def undo(order, *, request, task_id, result):
        told.append((request["message"]["parts"], task_id, result["task"]["id"]))
        await books.cancel(order)

    async with Seller(books, *dialect).running() as seller:
        recipe = holdback.Recipe("acme", **books.steps | {"undo": undo})
        acme = await gate.connect(seller.url, recipe=recipe)
        assert await closed(await acme.delegate("chairs", **HOLD), clock) == (
            "completed",
            "observed",
        )
        order = await acme.delegate("slow", **HOLD)
        await books.placed.wait()
        await order.revoke()
        assert await closed(order, clock) == ("compensated", "assumed")

    task = books.orders[1]["task"]
    assert (books.statuses, told) == (["placed", "cancelled"], [([{"text": "slow"}], task, task)])


async def test_an_agents_lost_answer_is_paid_for_once(gate, books, clock, url, lossy):
    acme = await gate.connect(url, http=lossy, recipe=holdback.Recipe("acme", **books.steps))
    await closed(await acme.delegate("chairs", **HOLD), clock)
    order = await acme.delegate("lost", **HOLD)
    assert await closed(order, clock) == ("completed", "observed")
    assert books.statuses == ["placed", "placed"]


async def test_a_worker_without_the_recipe_escalates_and_one_with_it_mends(
    new_gate, books, clock, url, until
):
    async def escalation():
        await blind.run_due()
        return (await order.refresh()).detail.get("escalation")

    recipe = holdback.Recipe("acme", **books.steps)
    sender = new_gate(clock=clock)
    acme = await sender.connect(url, recipe=recipe)
    await closed(await acme.delegate("chairs", **HOLD), clock)
    id = (await acme.delegate("slow", **HOLD)).id
    await books.placed.wait()
    await sender.close()

    blind = new_gate(clock=clock, credentials=lambda peer: holdback.Credentials())
    order = await blind.get(id)
    await order.revoke()
    assert await clock.fast_forward(until(escalation), step=1) == "recipe_missing"
    await blind.close()

    worker = new_gate(
        clock=clock, credentials=lambda peer: holdback.Credentials(), recipes=[recipe]
    )
    assert await closed(await worker.get(id), clock) == ("compensated", "assumed")
    assert books.cancels == ["po-2"]


# MCP.


@contextlib.asynccontextmanager
async def tool_server(books):
    server = MCPServer("Shop", log_level="CRITICAL")

    @server.tool()
    async def place_order(item: str, reference: str) -> dict[str, Any]:
        if item in ("thrones", "unknown"):
            raise ToolError("no capacity" if item == "thrones" else "something broke")
        order = books.add(reference)
        if item == "half":
            raise ToolError("out of vans")
        return order

    app, started, stop = server.streamable_http_app(), asyncio.Event(), asyncio.Event()
    listener, url = listen()

    async def host():
        """The lifespan must begin and end in one task, which a fixture's does not."""
        async with app.router.lifespan_context(app), serving(app, listener):
            started.set()
            await stop.wait()

    async with asyncio.TaskGroup() as group:
        group.create_task(host())
        await started.wait()
        try:
            yield f"{url}/mcp"
        finally:
            stop.set()


def call(item):
    return {"name": "place_order", "arguments": {"item": item}}


def tool_recipe(books):
    return holdback.Recipe(
        "shop", key="reference", refused=lambda answer: "no capacity" in answer, **books.steps
    )


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
@pytest.mark.parametrize(
    ("item", "reason", "basis", "statuses"),
    [
        ("chairs", "completed", "observed", ["placed"]),
        ("lost", "completed", "observed", ["placed"]),
        ("thrones", "never_started", "observed", []),
        ("half", "compensated", "observed", ["cancelled"]),
        ("unknown", "no_compensation_required", "assumed", []),
    ],
)
async def test_a_plain_tool_call(
    gate, books, clock, lossy, revision, item, reason, basis, statuses
):
    async with tool_server(books) as url:
        options = {"revision": revision, "http": lossy, "recipe": tool_recipe(books)}
        shop = await holdback.mcp.connect(gate, url, **options)
        first = await shop.delegate(call("chairs"), **HOLD)
        await closed(first, clock)
        assert (await first.result()).output.structured_content == books.orders[0]

        order = await shop.delegate(call(item), **HOLD)
        assert await closed(order, clock) == (reason, basis)
    assert (books.statuses[1:], order.view.spent) == (statuses, 10000 * statuses.count("placed"))


async def test_a_recipe_that_is_resumed_undoes_while_the_server_is_down(new_gate, books, clock):
    sender = new_gate(clock=clock)
    async with tool_server(books) as url:
        shop = await holdback.mcp.connect(sender, url, recipe=tool_recipe(books))
        id = (await shop.delegate(call("chairs"), settle="manual", **HOLD)).id
        await sender.close()

    gate = new_gate(clock=clock)
    await holdback.mcp.resume(gate, url, recipe=tool_recipe(books))
    order = await gate.get(id)
    await order.revoke()
    assert await closed(order, clock) == ("compensated", "observed")
    assert books.statuses == ["cancelled"]
