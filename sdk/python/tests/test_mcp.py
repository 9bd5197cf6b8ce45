"""MCP Tasks, against fastmcp and, for the 2025-11-25 core, npm's server."""

import asyncio
import contextlib
import subprocess
from pathlib import Path
from typing import Annotated

import fastmcp
import httpx
import mcp_types
import pytest
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth.providers.jwt import StaticTokenVerifier
from fastmcp_tasks import TasksExtension
from pydantic import Field
from shop import HOLD, Shop, race_the_cancel

import holdback
import holdback.mcp
from holdback.testing._loopback import listen, serving

CORE_SERVER = Path(__file__).with_name("mcp_core_server")
CHAIRS = {"name": "buy", "arguments": {"item": "40 chairs"}}

fastmcp.settings.check_for_updates = "off"


def supplier_of(ledger, place, **options):
    server = FastMCP("Acme", **options)
    server.add_extension(TasksExtension())
    guard = holdback.mcp.Guard(server, ledger)

    @guard.tool(task=True)
    async def buy(item: str) -> str:
        return await place(item)

    @guard.tool(task=True)
    async def buy_and_fail(item: str) -> str:
        await place(item)
        raise ToolError("out of vans")

    @guard.tool(task=True)
    async def ask_first(ctx: Context) -> str | mcp_types.InputRequiredResult:
        if ctx.input_responses:
            return await place(ctx.input_responses["what"].content["item"])
        schema = {"type": "object", "properties": {"item": {"type": "string"}}}
        question = mcp_types.ElicitRequestFormParams(message="What?", requested_schema=schema)
        return mcp_types.InputRequiredResult(
            input_requests={"what": mcp_types.ElicitRequest(params=question)}
        )

    @guard.tool(task=True)
    async def buy_in(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]):
        return await place(region)

    @guard.tool()
    def buy_at_once(item: str) -> str:
        return place.blocking(item)

    @server.tool
    def unguarded() -> str:
        return "done, with no record"

    return server


@contextlib.asynccontextmanager
async def hosting(server):
    """The server's lifespan must begin and end in one task, which a fixture's does not."""
    app, started, stop = server.http_app(), asyncio.Future(), asyncio.Event()

    async def host():
        listener, url = listen()
        async with app.router.lifespan_context(app), serving(app, listener):
            started.set_result(f"{url}/mcp")
            await stop.wait()

    task = asyncio.create_task(host())
    await asyncio.wait([started, task], return_when=asyncio.FIRST_COMPLETED)
    try:
        yield started.result()
    finally:
        stop.set()
        await task


@pytest.fixture
async def shop(tmp_path):
    async with Shop(tmp_path).running() as shop:
        yield shop


@pytest.fixture
async def url(shop):
    async with hosting(supplier_of(shop.ledger, shop.place)) as url:
        yield url


@pytest.fixture(scope="session")
def node_modules():
    if not (CORE_SERVER / "node_modules").exists():
        quiet = ["--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run(["npm", "ci", *quiet], cwd=CORE_SERVER, check=True)


@pytest.fixture
async def core_url(url, node_modules):
    node = await asyncio.create_subprocess_exec(
        "node", CORE_SERVER / "server.js", url, stdout=subprocess.PIPE
    )
    yield (await node.stdout.readline()).decode().strip()
    node.kill()
    await node.wait()


@pytest.fixture
async def gate(new_gate):
    gate = new_gate()
    async with gate.running():
        yield gate


class LosesOneReply(httpx.AsyncHTTPTransport):
    lost = False

    async def handle_async_request(self, request):
        response = await super().handle_async_request(request)
        if request.headers.get("Mcp-Name") == "buy" and not self.lost:
            self.lost = True
            await response.aread()
            raise httpx.ReadError("lost")
        return response


async def test_a_task_completes(gate, shop, url):
    acme = await holdback.mcp.connect(gate, url)
    order = await acme.delegate(
        {"name": "buy", "arguments": {"item": "40 chairs"}}, hold="1250.00 USD"
    )
    result = await order.result(timeout=60)
    assert result.output.content[0].text == "PO-1"

    assert (order.view.protocol, order.view.spent) == ("mcp", 125000)
    assert (acme.name, list(shop.orders.values())) == ("https://supplier.example", ["40 chairs"])


async def test_an_order_that_lands_after_the_cancel_is_undone(gate, shop, url, until):
    await race_the_cancel(shop, await holdback.mcp.connect(gate, url), CHAIRS, until)
    assert shop.events.count("fenced") == 1


async def test_the_same_in_the_core(gate, shop, core_url, until):
    order = await race_the_cancel(shop, await holdback.mcp.connect(gate, core_url), CHAIRS, until)
    assert order.view.protocol == "mcp-2025-11-25"


async def test_the_core_gives_its_result_and_outlives_a_session(gate, shop, core_url):
    acme = await holdback.mcp.connect(gate, core_url)
    async with httpx.AsyncClient() as client:
        await client.post(f"{core_url}/forget-sessions")
    for tool, has_task in (("buy", True), ("buy_at_once", False)):
        order = await acme.delegate(CHAIRS | {"name": tool}, hold=HOLD)
        assert (await order.result(60)).output.content[0].text == "PO-1"
        assert (order.view.reason, order.view.task_id is not None) == ("completed", has_task)


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
async def test_a_tool_error_after_an_order_is_undone(gate, shop, url, revision):
    acme = await holdback.mcp.connect(gate, url, revision=revision)
    order = await acme.delegate(CHAIRS | {"name": "buy_and_fail"}, hold=HOLD)
    view = await order.settled(60)
    assert (view.task, view.reason, shop.log) == ("failed", "compensated", ["placed", "voided"])
    assert (await order.result(60)).output.is_error


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_failed_call_is_undone_for_a_caller_with_no_gate(shop, url, until, mode):
    async with fastmcp.Client(url, mode=mode) as plain:
        with pytest.raises(ToolError, match="out of vans"):
            await plain.call_tool("buy_and_fail", {"item": "a desk"})
    await until(lambda: shop.log == ["placed", "voided"])


async def test_a_call_with_no_task_can_be_revoked_in_flight(gate, shop, url, until):
    acme = await holdback.mcp.connect(gate, url, revision="2025-11-25")
    shop.may_land.clear()
    sending = asyncio.create_task(acme.delegate(CHAIRS, hold=HOLD, id="d-1"))
    await until(shop.in_flight.is_set)
    await (await gate.get("d-1")).revoke()
    order = await sending
    assert order.view.held == 125000
    shop.may_land.set()
    assert ((await order.settled(60)).reason, shop.log) == ("compensated", ["placed", "voided"])


async def test_calls_that_share_a_session_get_their_own_answers(gate, shop, core_url, until):
    acme = await holdback.mcp.connect(gate, core_url)
    shop.may_land.clear()
    slow = asyncio.create_task(acme.delegate(CHAIRS | {"name": "buy_at_once"}, hold=HOLD))
    await until(shop.in_flight.is_set)
    quick = await acme.delegate({"name": "unguarded"}, hold=HOLD)
    shop.may_land.set()
    assert "keeps no ledger" in (await quick.result(60)).output.content[0].text
    assert (await (await asyncio.wait_for(slow, 60)).result(60)).output.content[0].text == "PO-1"


async def test_open_work_is_resumed_in_its_own_revision(new_gate, shop, url, until):
    first, second = new_gate(), new_gate()
    shop.may_land.clear()
    order = await (await holdback.mcp.connect(first, url)).delegate(CHAIRS, hold=HOLD)
    await until(shop.in_flight.is_set)
    await first.close()

    await holdback.mcp.connect(second, url, revision="2025-11-25")
    shop.may_land.set()
    assert (await (await second.get(order.id)).settled(60)).reason == "completed"


async def test_an_argument_goes_in_the_header_that_its_tool_asks_for(gate, shop, url):
    acme = await holdback.mcp.connect(gate, url)
    region = "S\N{LATIN SMALL LETTER U WITH DIAERESIS}d\r\nX-Other: 1"
    order = await acme.delegate({"name": "buy_in", "arguments": {"region": region}}, hold=HOLD)
    assert ((await order.settled(60)).reason, [*shop.orders.values()]) == ("completed", [region])


async def test_a_lost_reply_orders_once(gate, shop, url):
    async with httpx.AsyncClient(transport=LosesOneReply()) as http:
        acme = await holdback.mcp.connect(gate, url, http=http)
        order = await acme.delegate(CHAIRS, hold=HOLD)
        assert order.view.task == "in_doubt"
        assert ((await order.settled(60)).reason, shop.log) == ("completed", ["placed"])


async def test_a_question_is_answered(gate, shop, url):
    order = await (await holdback.mcp.connect(gate, url)).delegate({"name": "ask_first"}, hold=HOLD)
    (key,) = (await order.result(60)).input_requests
    await order.answer({"inputResponses": {key: {"action": "accept", "content": {"item": "a"}}}})
    assert (await order.result(60)).output.content[0].text == "PO-1"
    assert list(shop.orders.values()) == ["a"]


async def test_an_unguarded_tool_takes_no_delegated_work(gate, url):
    order = await (await holdback.mcp.connect(gate, url)).delegate({"name": "unguarded"}, hold=HOLD)
    assert "keeps no ledger" in (await order.result(60)).output.content[0].text
    async with fastmcp.Client(url) as plain:
        assert (await plain.call_tool("unguarded")).data == "done, with no record"
        assert (await plain.call_tool("buy_at_once", {"item": "a desk"})).data == "PO-1"


async def test_the_token_says_who_delegates(gate, tmp_path):
    names = {"ours": "https://buyer.example", "theirs": "https://other.example"}
    tokens = {token: {"client_id": name} for token, name in names.items()}
    shop = Shop(tmp_path, trust_message=False)
    server = supplier_of(shop.ledger, shop.place, auth=StaticTokenVerifier(tokens))
    async with shop.running(), hosting(server) as url:
        with pytest.raises(ConnectionError, match="HTTP 401"):
            await holdback.mcp.connect(gate, url, token="wrong")

        token = "ours"
        acme = await holdback.mcp.connect(gate, url, token=lambda: token)
        assert (await (await acme.delegate(CHAIRS, hold=HOLD)).settled(60)).reason == "completed"
        token = "theirs"
        refused = (await acme.delegate(CHAIRS, hold=HOLD)).view
        assert (refused.reason, refused.last_error) == ("never_started", "send: HTTP 403")
        token = "expired"
        assert (await acme.delegate(CHAIRS, hold=HOLD)).view.reason == "never_started"
        assert shop.log == ["placed"]


@pytest.mark.parametrize("revision", ["2026-07-28", "2025-11-25"])
async def test_a_stranger_is_forbidden_and_so_gets_its_hold_back(gate, tmp_path, revision):
    shop = Shop(tmp_path, trust_message=False)
    async with shop.running(), hosting(supplier_of(shop.ledger, shop.place)) as url:
        acme = await holdback.mcp.connect(gate, url, revision=revision)
        view = (await acme.delegate(CHAIRS, hold=HOLD)).view
        assert (view.reason, view.last_error, shop.log) == ("never_started", "send: HTTP 403", [])
        async with fastmcp.Client(url) as plain:
            assert (await plain.call_tool("unguarded")).data == "done, with no record"


async def test_a_token_is_judged_against_what_the_buyer_requires(gate, shop, url):
    options = {"token": "opaque", "require": {"cancel": ["orders:cancel"]}}
    narrow = await holdback.mcp.connect(gate, url, scopes="orders:write", **options)
    with pytest.raises(holdback.CapabilityScopeDivergence) as refusal:
        await narrow.delegate(CHAIRS, hold=HOLD)
    assert (refusal.value.missing, await gate.holds()) == (["orders:cancel"], [])

    wide = await holdback.mcp.connect(gate, url, scopes=["orders:cancel"], **options)
    assert (await (await wide.delegate(CHAIRS, hold=HOLD)).settled(60)).reason == "completed"


async def test_work_is_resumed_while_the_server_is_down(new_gate, shop, url, until):
    class Outage(httpx.AsyncHTTPTransport):
        is_down, refused = True, 0

        async def handle_async_request(self, request):
            if self.is_down:
                self.refused += 1
                raise httpx.ConnectError("down")
            return await super().handle_async_request(request)

    first, second, outage = new_gate(), new_gate(), Outage()
    acme = await holdback.mcp.connect(first, url)
    order = await acme.delegate(CHAIRS, hold=HOLD, settle="manual")
    await order.result(60)
    await first.close()

    async with httpx.AsyncClient(transport=outage) as http, second.running():
        await holdback.mcp.resume(second, url, http=http)
        assert outage.refused == 0
        order = await second.get(order.id)
        await order.revoke()
        await until(lambda: outage.refused)
        outage.is_down = False
        assert ((await order.settled(60)).reason, shop.orders) == ("compensated", {})


async def test_a_server_with_no_ledger_needs_a_ruling(gate, oversight_key):
    server = FastMCP("Plain")
    server.add_extension(TasksExtension())

    @server.tool(task=True)
    async def buy(item: str) -> None:
        await asyncio.Event().wait()

    async with hosting(server) as url:
        order = await (await holdback.mcp.connect(gate, url)).delegate(CHAIRS, hold=HOLD)
        await order.revoke()
        await order.result(60)
        assert (order.view.task, order.view.held) == ("canceled", 125000)
        view = await order.rule("undone", by="Ana", reason="No order.", signer=oversight_key)
        assert view.released == 125000


async def test_bad_input_holds_nothing(gate, url):
    with pytest.raises(holdback.InvalidInput, match="starts with https"):
        await holdback.mcp.connect(gate, "supplier.example/mcp")
    acme = await holdback.mcp.connect(gate, url)
    with pytest.raises(holdback.InvalidInput, match="work for MCP"):
        await acme.delegate("40 chairs", hold=HOLD)
    assert await gate.holds() == []
