"""The worker: restarts, lost replies, dead suppliers, damage, and cancelled callers."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from starlette.responses import Response

import holdback
from holdback.testing import FakeClock

HOLD = "100.00 USD"


@pytest.fixture
def reaches(until):
    async def wait(order, **expected):
        async def matches():
            return expected.items() <= (await order.refresh())._asdict().items()

        await until(matches)

    return wait


async def test_a_restart_resumes_what_was_left_open(new_gate, store_location, stock_agent, reaches):
    agent, first = await stock_agent(), new_gate(store_location)
    supplier = await first.connect(agent.url, token="first")
    await supplier.delegate("slow", hold=HOLD, key="req-812")
    await first.close()

    agent.fault = Response(status_code=503)
    peers = []

    async def credentials(peer):
        peers.append(peer)
        return "second"

    gate = new_gate(store_location, credentials=credentials)
    order = await gate.find("req-812")
    await order.revoke()
    assert len(agent.requests) == 1, "without a worker or a connection, a fact is only recorded"
    async with gate.running():
        await reaches(order, obligation="compensation_unconfirmed", held=10000)
        agent.fault = None
        assert (await order.settled(60)).reason == "compensated"
    assert peers[0] == holdback.Peer(agent.url, f"{agent.url}/rpc", "a2a", order.id)
    assert agent.requests[-1]["authorization"] == "Bearer second"


async def test_a_result_outlives_the_process_and_the_supplier(new_gate, stock_agent):
    agent = await stock_agent()
    order = await (await new_gate().connect(agent.url)).delegate("chairs", hold=HOLD, key="k")
    task = await order.result(60)
    agent.fault = Response(status_code=503)
    assert await (await new_gate().find("k")).result() == task


async def test_a_missing_credential_is_said_and_nothing_is_sent(new_gate, stock_agent, reaches):
    agent, first, gate = await stock_agent(), new_gate(), new_gate()
    sent = await (await first.connect(agent.url)).delegate("slow", hold=HOLD)
    await first.close()
    async with gate.running():
        order = await gate.get(sent.id)
        await order.revoke()
        await reaches(order, obligation="compensation_unconfirmed")
    assert "no credential" in order.view.last_error
    assert len(agent.requests) == 1


async def test_a_send_that_never_arrived_is_sent_again(new_gate, stock_agent):
    agent, first = await stock_agent(), new_gate()
    agent.fault = Response(status_code=503)
    order = await (await first.connect(agent.url)).delegate("chairs", hold=HOLD, poll_after=0)
    await first.close()
    assert (order.view.task, agent.messages) == ("in_doubt", [])

    agent.fault = None
    gate = new_gate(credentials=lambda peer: holdback.Credentials())
    async with gate.running():
        assert (await (await gate.get(order.id)).settled(60)).reason == "completed"
    assert [message.message_id for message in agent.messages] == [order.id]


async def test_a_lost_reply_is_found_and_not_ordered_twice(new_gate, stock_agent):
    agent = await stock_agent(cooperative=False)

    async def lose_the_reply(scope, receive, send):
        agent.fault = None
        await agent.app(scope, receive, lambda message: asyncio.sleep(0))
        await Response(status_code=502)(scope, receive, send)

    agent.fault = lose_the_reply
    supplier = await new_gate().connect(agent.url, updates="poll")
    order = await supplier.delegate("chairs", hold=HOLD)
    assert order.view.task == "in_doubt"
    assert (await order.result(60)).artifacts
    assert (order.view.reason, len(agent.messages)) == ("completed", 1)


async def test_cancelling_the_caller_abandons_nothing(new_gate, stock_agent, until):
    agent, gate, let_in = await stock_agent(), new_gate(), asyncio.Event()

    async def door(scope, receive, send):
        await let_in.wait()
        await agent.app(scope, receive, send)

    agent.fault = door
    supplier = await gate.connect(agent.url)
    async with gate.running():
        caller = asyncio.create_task(supplier.delegate("slow", hold=HOLD, key="k"))
        await until(lambda: agent.requests)
        caller.cancel()
        let_in.set()
        order = await gate.find("k")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(order.result(), 0.05)
        with pytest.raises(TimeoutError, match="still"):
            await order.result(timeout=0.05)
        agent.finish.set()
        assert (await order.settled(60)).reason == "completed"
    assert caller.cancelled()
    assert len(agent.messages) == 1


async def test_stopping_closes_streams_and_leaves_no_task(new_gate, stock_agent, until):
    agent, gate = await stock_agent(), new_gate()
    async with gate.running():
        order = await (await gate.connect(agent.url)).delegate("slow", hold=HOLD)
        assert agent.open_requests >= 1
    await until(lambda: agent.open_requests == 0)
    files = [task.get_coro().cr_code.co_filename for task in asyncio.all_tasks()]
    assert not [file for file in files if file.startswith(holdback.__path__[0])]
    assert (await order.refresh()).task == "working"


async def test_one_dead_supplier_does_not_starve_the_rest(new_gate, stock_agent, until):
    dead, alive, first = await stock_agent(), await stock_agent(), new_gate()
    for agent, count in ((dead, 60), (alive, 1)):
        supplier = await first.connect(agent.url, updates="poll")
        for _ in range(count):
            last = await supplier.delegate("slow", hold=HOLD, poll_after=3600)
    await first.close()

    async def hang(scope, receive, send):
        while (await receive())["type"] != "http.disconnect":
            pass

    dead.fault = hang
    # The clock stands still, so nothing is tried twice.
    clock = FakeClock()
    gate = new_gate(credentials=lambda peer: holdback.Credentials(), clock=clock)
    for order in await gate.holds(dead.url):
        await order.revoke()
    async with gate.running():
        await until(lambda: dead.open_requests >= 16)
        clock.advance(1)
        recorder = new_gate(clock=clock)
        await (await recorder.get(last.id)).revoke()
        assert (await (await gate.get(last.id)).settled()).reason == "compensated"
        assert dead.open_requests == 16


async def test_a_damaged_state_stops_no_other(new_gate, stock_agent, tmp_path, caplog, until):
    agent, first = await stock_agent(), new_gate()
    supplier = await first.connect(agent.url)
    bad, good = [await supplier.delegate("slow", hold=HOLD) for _ in range(2)]
    await first.close()
    with closing(sqlite3.connect(tmp_path / "holds.db")) as db, db:
        damage = "UPDATE holdback_delegations SET state = substr(state, 1, 99), due_at = 0"
        db.execute(f"{damage} WHERE id = ?", [bad.id])

    gate = new_gate(credentials=lambda peer: holdback.Credentials())
    async with gate.running():
        await until(lambda: bad.id in caplog.text)
        [order] = await gate.holds()
        await order.revoke()
        assert ((await order.settled(60)).id, order.view.reason) == (good.id, "compensated")
        with pytest.raises(holdback.CorruptState):
            await gate.get(bad.id)


async def test_the_worker_outlives_a_database_crash(new_gate, postgres, postgres_url, stock_agent):
    agent, gate = await stock_agent(), new_gate(postgres_url)
    supplier = await gate.connect(agent.url, updates="poll")
    async with gate.running():
        order = await supplier.delegate("slow", hold=HOLD, poll_every=0.2)
        await asyncio.to_thread(postgres.restart)
        agent.finish.set()
        watcher = await new_gate(postgres_url).get(order.id)
        assert (await watcher.settled(60)).reason == "completed"


async def test_a_fake_clock_drives_timeouts_and_releases_nothing(new_gate, stock_agent, reaches):
    agent, clock = await stock_agent(cooperative=False), FakeClock()
    gate = new_gate(clock=clock)
    async with gate.running():
        order = await (await gate.connect(agent.url)).delegate("slow", hold=HOLD)
        await order.revoke()
        await reaches(order, task="canceled", obligation="revocation_pending_compensation")
        waiting = asyncio.create_task(order.settled(timeout=86400))
        await asyncio.sleep(0)
        clock.advance(86400)
        with pytest.raises(holdback.CompensationUnconfirmedError):
            await waiting
    assert (order.view.obligation, order.view.held) == ("compensation_unconfirmed", 10000)
