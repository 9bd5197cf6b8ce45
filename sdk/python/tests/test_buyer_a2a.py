"""The buyer against real a2a-sdk servers, in every dialect."""

import asyncio
import json

import pytest
from a2a.helpers import get_artifact_text, get_message_text
from a2a.types import Message, Part, TaskState
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response, StreamingResponse
from stock_agent import DIALECTS, URI, serve, token

import holdback

HOLD = "1250.00 USD"
SECRET = "a long and random secret"
NO_POLLING = {"poll_after": 3600}

every_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids="-".join)
either_way = pytest.mark.parametrize("updates", ["stream", "poll"])


def order_text(task):
    return "".join(get_artifact_text(artifact, "") for artifact in task.artifacts)


@every_dialect
@either_way
async def test_completed_work_is_paid_for(new_gate, stock_agent, dialect, updates):
    agent, gate = await stock_agent(*dialect), new_gate()
    supplier = await gate.connect(agent.url, updates=updates)
    async with gate.running():
        terms = NO_POLLING if updates == "stream" else {}
        order = await supplier.delegate("40 chairs", hold=HOLD, **terms)
        task = await order.result(timeout=60)

    assert task.status.state == TaskState.TASK_STATE_COMPLETED
    assert order_text(task) == "order 40 chairs"
    assert (order.view.reason, order.view.spent, order.view.held) == ("completed", 125000, 0)
    [sent] = agent.messages
    assert sent.message_id == sent.metadata[URI]["delegation"] == order.id
    if updates == "stream":
        assert len(agent.requests) == 1


@every_dialect
@either_way
async def test_a_cancel_keeps_the_hold_until_the_receipt(
    new_gate, stock_agent, until, dialect, updates
):
    agent, gate = await stock_agent(*dialect), new_gate()
    agent.undone = False
    supplier = await gate.connect(agent.url, updates=updates)
    async with gate.running():
        order = await supplier.delegate("slow", hold=HOLD)
        await order.revoke("ordered by mistake")
        task = await order.result(timeout=60)
        assert task.status.state == TaskState.TASK_STATE_CANCELED
        assert order_text(task) == "order "
        with pytest.raises(holdback.CompensationUnconfirmedError):
            await order.settled(timeout=0)
        assert order.held == holdback.Money(HOLD)

        agent.undone = True
        await order.retry()
        view = await order.settled(timeout=60)
        assert (view.reason, view.released) == ("compensated", 125000)
        await until(lambda: agent.open_requests == 0)


@every_dialect
@either_way
async def test_each_question_is_asked_once(new_gate, stock_agent, dialect, updates):
    agent, gate = await stock_agent(*dialect), new_gate()
    supplier = await gate.connect(agent.url, updates=updates)
    async with gate.running():
        order = await supplier.delegate("ask colour", hold=HOLD)
        assert get_message_text((await order.result(60)).status.message) == "ask colour?"
        await order.answer("ask size")
        assert get_message_text((await order.result(60)).status.message) == "ask size?"
        await order.answer("large")
        assert order_text(await order.result(60)) == "order large"
        with pytest.raises(holdback.NotAllowed):
            await order.answer("too late")


@every_dialect
async def test_a_message_instead_of_a_task_is_the_result(new_gate, stock_agent, dialect):
    supplier = await new_gate().connect((await stock_agent(*dialect)).url)
    order = await supplier.delegate("chat", hold=HOLD)
    assert get_message_text(await order.result(60)) == "hello"
    assert order.view.reason == "completed"


@every_dialect
async def test_push_brings_the_end_without_polling(new_gate, stock_agent, until, dialect):
    async def webhook(scope, receive, send):
        request = Request(scope, receive)
        await gate.receive_push(request.headers["X-A2A-Notification-Token"], await request.body())
        await Response()(scope, receive, send)

    agent = await stock_agent(*dialect)
    async with serve(webhook) as url:
        gate = new_gate(webhook=holdback.Webhook(url, SECRET))
        supplier = await gate.connect(agent.url)
        order = await supplier.delegate("slow", hold=HOLD, **NO_POLLING)
        agent.finish.set()
        assert (await order.settled(60)).reason == "completed"
        assert len(agent.requests) == 1
        assert order_text(await order.result(60)) == "order slow"


def cutting(agent, cut, then):
    """Breaks off the first stream once `cut` is set, as a proxy would. `then` takes the rest."""

    async def first(scope, receive, send):
        agent.fault = then
        stream = asyncio.create_task(agent.app(scope, receive, send))
        await cut.wait()
        stream.cancel()

    return first


async def test_a_stream_that_ends_leaves_its_connection_for_the_next(
    new_gate, stock_agent, monkeypatch
):
    monkeypatch.setattr("holdback._host.http._LINGER_SECONDS", 60)
    agent, gate, ports = await stock_agent(*DIALECTS[0]), new_gate(), []

    async def noting(scope, receive, send):
        ports.append(scope["client"][1])
        await agent.app(scope, receive, send)

    agent.fault = noting
    supplier = await gate.connect(agent.url, token="work")
    for _ in range(2):
        await (await supplier.delegate("chairs", hold=HOLD, **NO_POLLING)).result(60)
        await asyncio.gather(*gate._host.tasks.commands.values())
    assert ports == [ports[0]] * 2


@every_dialect
async def test_a_stream_that_is_cut_is_taken_up_again(new_gate, stock_agent, until, dialect):
    agent, cut, resumed = await stock_agent(*dialect), asyncio.Event(), asyncio.Event()

    async def watched(scope, receive, send):
        async def noted(message):
            await send(message)
            if message.get("body"):
                resumed.set()

        await agent.app(scope, receive, noted)

    agent.fault = cutting(agent, cut, watched)
    supplier = await new_gate().connect(agent.url, token="work", control_token="control")
    order = await supplier.delegate("slow", hold=HOLD, **NO_POLLING)
    cut.set()
    await until(resumed.is_set)
    agent.finish.set()

    assert order_text(await order.result(60)) == "order slow"
    assert [it["authorization"] for it in agent.requests] == ["Bearer work", "Bearer control"]


async def test_a_refused_subscription_leaves_the_task_to_polling(new_gate, stock_agent, until):
    agent, cut = await stock_agent(), asyncio.Event()
    challenge = {"WWW-Authenticate": 'Bearer error="insufficient_scope"'}
    agent.fault = cutting(agent, cut, Response("no", 403, challenge))
    order = await (await new_gate().connect(agent.url)).delegate("slow", hold=HOLD, poll_after=2)
    cut.set()
    await until(lambda: len(agent.requests) == 2 and not agent.open_requests)
    assert (await order.refresh()).obligation == "open"

    agent.fault = None
    agent.finish.set()
    assert (await order.settled(60)).reason == "completed"


@pytest.mark.parametrize("forged", [None, "", "x", "é.é", "ZC0x." + "0" * 64])
async def test_a_push_without_our_token_is_refused(new_gate, stock_agent, forged):
    gate = new_gate(webhook=holdback.Webhook("https://buyer.example/push", SECRET))
    supplier = await gate.connect((await stock_agent()).url, updates="poll")
    order = await supplier.delegate("slow", hold=HOLD, id="d-1")
    done = {"task": {"id": order.view.task_id, "status": {"state": "TASK_STATE_COMPLETED"}}}
    with pytest.raises(holdback.NotAllowed):
        await gate.receive_push(forged, json.dumps(done))
    assert (await order.refresh()).held == 125000


async def test_a_follow_up_is_new_work_in_the_same_context(new_gate, stock_agent):
    agent, gate = await stock_agent(), new_gate()
    first = await (await gate.connect(agent.url)).delegate("slow", hold=HOLD)
    await first.revoke()
    canceled = await first.result(60)

    with pytest.raises(holdback.NotAllowed, match="connect"):
        await (await new_gate().get(first.id)).follow_up("20 chairs", hold=HOLD)
    second = await (await gate.get(first.id)).follow_up("20 chairs", hold="600.00 USD")
    task = await second.result(60)
    assert (task.context_id, second.view.spent) == (canceled.context_id, 60000)
    assert task.id != canceled.id
    assert agent.messages[1].reference_task_ids == [canceled.id]


async def test_a_message_keeps_its_own_fields(new_gate, stock_agent):
    agent = await stock_agent()
    supplier = await new_gate().connect(agent.url)
    message = Message(
        parts=[Part(text="Stühle 🪑")],
        context_id="office",
        metadata={"cost centre": "7"},
        extensions=["urn:other"],
    )
    await supplier.delegate(message, hold=HOLD)
    await supplier.delegate({"chairs": 40}, hold=HOLD)

    first, second = agent.messages
    assert (first.parts[0].text, first.context_id) == ("Stühle 🪑", "office")
    assert set(first.metadata) == {"cost centre", URI}
    assert list(first.extensions) == ["urn:other", URI]
    assert second.parts[0].data.struct_value["chairs"] == 40


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (Message(task_id="t-1", parts=[Part(text="x")]), "answer"),
        ([], "no parts"),
        (40, "not int"),
        ({"n": 2**60}, "string"),
        ({"n": object()}, "JSON"),
        ("\ud800", "Unicode"),
        pytest.param("x" * (17 << 20), "limit", id="huge"),
    ],
)
async def test_a_bad_message_holds_nothing(new_gate, stock_agent, message, error):
    agent, gate = await stock_agent(), new_gate()
    with pytest.raises(holdback.HoldbackError, match=error):
        await (await gate.connect(agent.url)).delegate(message, hold=HOLD)
    assert not await gate.holds()
    assert not agent.requests


async def test_admission_comes_before_anything_is_held_or_sent(new_gate, stock_agent):
    agent, gate = await stock_agent(scopes=["read", "write"]), new_gate()
    hops = [{"name": "orchestrator", "scopes": ["read", "write"]}]
    hops.append({"name": "planner", "scopes": ["write"]})
    supplier = await gate.connect(agent.url, token=token("write"), hops=hops)
    with pytest.raises(holdback.CapabilityScopeDivergence, match="planner") as refusal:
        await supplier.delegate("40 chairs", skill="procure", hold=HOLD)
    assert refusal.value.missing == ["read"]

    weak = await gate.connect(agent.url, token=token("read write"), control_token=token("read"))
    with pytest.raises(holdback.CapabilityScopeDivergence, match="write"):
        await weak.delegate("40 chairs", hold=HOLD)
    assert not await gate.holds()
    assert not agent.requests


@pytest.mark.parametrize(
    "given",
    [
        {"token": "\ufeffBearer opaque-1\r\n", "scopes": "read write"},
        {"token": lambda: "opaque-1", "scopes": ["read", "write"]},
        {"token": "opaque-1", "scopes": {"active": True, "scope": "read write"}},
        {"token": {"access_token": "opaque-1", "token_type": "Bearer", "scope": "read write"}},
    ],
)
async def test_a_token_is_taken_as_users_have_it(new_gate, stock_agent, given):
    agent = await stock_agent(scopes=["read", "write"])
    await (await new_gate().connect(agent.url, **given)).delegate("40 chairs", hold=HOLD)
    assert agent.requests[0]["authorization"] == "Bearer opaque-1"


async def test_a_delegation_keeps_the_tokens_it_was_sent_with(new_gate, stock_agent):
    agent, gate = await stock_agent(), new_gate()
    ann = await gate.connect(agent.url, token="ann", control_token="ann-control")
    order = await ann.delegate("slow", hold=HOLD)
    await gate.connect(agent.url, token="bob")
    await order.revoke()
    await order.settled(60)

    send, *later = (request["authorization"] for request in agent.requests)
    assert (send, set(later)) == ("Bearer ann", {"Bearer ann-control"})


async def test_a_card_cannot_claim_another_suppliers_token(new_gate, stock_agent, until):
    honest, impostor, gate = await stock_agent(), await stock_agent(), new_gate()
    card = impostor.card
    card["capabilities"]["extensions"][0]["params"]["issuer"] = honest.url
    order = await (await gate.connect(impostor.url, card=card)).delegate("slow", hold=HOLD)

    restarted = new_gate()
    await restarted.connect(honest.url, token="for-the-honest")
    async with restarted.running():
        resumed = await restarted.get(order.id)
        await resumed.revoke()

        async def last_error():
            return (await resumed.refresh()).last_error

        assert "no credential" in await until(last_error)
    assert not any("authorization" in request for request in impostor.requests)


@either_way
async def test_a_send_turned_away_releases_the_hold(new_gate, stock_agent, updates):
    agent = await stock_agent()
    agent.fault = Response("no", 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope"'})
    supplier = await new_gate().connect(agent.url, updates=updates)
    order = await supplier.delegate("40 chairs", hold=HOLD)
    assert (order.view.task, order.view.reason) == ("rejected", "never_started")
    assert "scope" in order.view.last_error
    assert await order.result() is None


@every_dialect
@either_way
async def test_an_executor_that_raises_owes_an_undo(new_gate, stock_agent, dialect, updates):
    supplier = await new_gate().connect((await stock_agent(*dialect)).url, updates=updates)
    order = await supplier.delegate("raise", hold=HOLD)
    assert order.view.held == 125000
    assert order.view.last_error.startswith("send: ")
    assert "no answer" not in order.view.last_error


@either_way
async def test_a_redirect_is_not_followed(new_gate, stock_agent, updates):
    agent, elsewhere = await stock_agent(cooperative=False), await stock_agent()
    agent.fault = RedirectResponse(f"{elsewhere.url}/rpc")
    supplier = await new_gate().connect(agent.url, token="secret", updates=updates)
    order = await supplier.delegate("40 chairs", hold=HOLD)
    assert (order.view.task, order.view.last_error) == ("rejected", "send: HTTP 307")
    assert (order.view.reason, order.view.held) == ("never_started", 0)
    assert not elsewhere.requests


@pytest.mark.parametrize("media_type", ["application/json", "text/event-stream"])
async def test_an_endless_answer_is_cut_off(new_gate, stock_agent, media_type):
    async def flood():
        while True:
            yield b"x" * (1 << 20)
            await asyncio.sleep(0)

    agent = await stock_agent("0.3", cooperative=False)
    agent.fault = StreamingResponse(flood(), media_type=media_type)
    order = await (await new_gate().connect(agent.url)).delegate("40 chairs", hold=HOLD)
    assert order.view.task == "in_doubt"
    assert "over the limit" in order.view.last_error


async def test_keys_from_the_card_follow_a_rotation(new_gate, stock_agent):
    agent = await stock_agent()
    order = await (await new_gate().connect(agent.url)).delegate("slow", hold=HOLD)
    agent.rotate_key("key-2")
    await order.revoke()
    assert (await order.settled(60)).reason == "compensated"


async def test_pinned_keys_change_only_by_rekey(new_gate, stock_agent):
    agent, gate = await stock_agent(), new_gate()
    order = await (await gate.connect(agent.url, keys=agent.jwks)).delegate("slow", hold=HOLD)
    assert "card_url" not in order.view.detail
    agent.rotate_key("key-2")
    await order.revoke()
    await order.result(60)
    with pytest.raises(holdback.EvidenceRefused):
        await order.present(agent.receipt(order.id))

    await order.rekey(keys=agent.jwks)
    assert (await order.present(agent.receipt(order.id))).reason == "compensated"


async def test_connect_says_what_is_wrong(new_gate, stock_agent):
    agent, gate = await stock_agent(), new_gate()
    assert (await gate.connect(f"{agent.url}/.well-known/agent-card.json\n")).cooperative
    with pytest.raises(ConnectionError, match="no agent card"):
        await gate.connect(f"{agent.url}/nobody")
    with pytest.raises(holdback.InvalidInput, match="https://"):
        await gate.connect("supplier.example")
    with pytest.raises(holdback.InvalidInput, match="credential"):
        await gate.connect(agent.url.replace("//", "//user:password@"))
    with pytest.raises(holdback.InvalidInput, match="webhook"):
        await gate.connect(agent.url, updates="push")
    with pytest.raises(TypeError, match="strcit"):
        await gate.connect(agent.url, strcit=True)
