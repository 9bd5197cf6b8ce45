"""A ledger's server as a gate sees it."""

import asyncio

import httpx
import pytest
import stock_agent
from starlette.requests import Request
from starlette.responses import Response

import holdback

from .server import DIALECTS, Agent, every_dialect, ordering, serve
from .shop import BUYER, declare

HOLD = "1250.00 USD"


@pytest.fixture
def as_user(stack):
    def client(user):
        http = httpx.AsyncClient(headers={"x-user": user}, trust_env=False, verify=False)
        stack.push_async_callback(http.aclose)
        return http

    return client


@every_dialect
@pytest.mark.parametrize("user", ["", "https://other.example"], ids=["nobody", "another"])
async def test_a_send_that_is_turned_away_frees_the_hold(
    stack, open_ledger, new_gate, as_user, erp, dialect, user
):
    ledger = open_ledger()
    agent = ordering(declare(ledger, erp))
    url = await serve(stack, ledger, agent, dialect=dialect)
    for updates in ("stream", "poll"):
        acme = await new_gate().connect(url, http=as_user(user), updates=updates)
        view = (await acme.delegate("40 chairs", hold=HOLD)).view
        if dialect == ("JSONRPC", "0.3"):
            assert (view.last_error, view.held) == ("send: JSON-RPC error -32600", 125000)
        else:
            assert (view.last_error, view.reason) == ("send: HTTP 403", "never_started")
    assert agent.runs == 0


async def test_a_refusal_after_the_order_is_no_403(stack, open_ledger, as_user, erp):
    ledger = open_ledger()
    place = declare(ledger, erp)

    async def script(context, updater):
        await place("chairs")
        raise holdback.NotAllowed("the executor's own")

    url = await serve(stack, ledger, Agent(script))
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "chairs"}]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
    answer = await as_user(BUYER).post(url, json=call, headers={"A2A-Version": "1.0"}, timeout=60)
    assert (answer.status_code, erp.events[0]) == (200, "create")


@pytest.mark.parametrize("dialect", DIALECTS[::2], ids="-".join)
@pytest.mark.parametrize(
    ("ending", "reason"),
    [("complete", "completed"), ("failed", "compensated"), ("fenced", "compensated")],
)
async def test_each_ending_is_pushed(
    stack, open_ledger, new_gate, as_user, erp, until, dialect, ending, reason
):
    ledger, may_end = open_ledger(), asyncio.Event()
    place = declare(ledger, erp)

    async def script(context, updater):
        await place("chairs")
        await may_end.wait()
        await getattr(updater, ending)()

    async def webhook(scope, receive, send):
        request = Request(scope, receive)
        await gate.receive_push(request.headers["X-A2A-Notification-Token"], await request.body())
        await Response()(scope, receive, send)

    hook = await stack.enter_async_context(stock_agent.serve(webhook))
    gate = new_gate(webhook=holdback.Webhook(hook, "a long and random secret"))
    url = await serve(stack, ledger, Agent(script), dialect=dialect)
    acme = await gate.connect(url, http=as_user(BUYER), updates="push")
    order = await acme.delegate("40 chairs", hold=HOLD, poll_after=3600)
    await until(lambda: erp.open)
    if ending == "fenced":
        await (await ledger.work_of(order.view.task_id)).cancel()
    else:
        may_end.set()

    assert (await order.settled(60)).reason == reason
    assert len(erp.open) == (reason == "completed")
