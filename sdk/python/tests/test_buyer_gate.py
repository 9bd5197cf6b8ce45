"""Budgets, business keys, rulings and identities, on both databases."""

import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from starlette.responses import Response
from stores import query

import holdback
from holdback import Money, core
from holdback.testing import FakeClock

HOLD = "100.00 USD"


@pytest.fixture
def gate(new_gate, store_location):
    return new_gate(store_location)


async def test_a_budget_follows_its_holds(gate, stock_agent):
    agent = await stock_agent()
    supplier = await gate.connect(agent.url)
    await gate.set_budget("q4", "250.00 USD")
    paid = await supplier.delegate("chairs", hold=HOLD, budget="q4", settle="manual")
    undone = await supplier.delegate("slow", hold=(Decimal(100), "USD"), budget="q4")
    with pytest.raises(holdback.BudgetExceeded, match=r"50\.00 USD left"):
        await supplier.delegate("desks", hold=HOLD, budget="q4", key="desks")
    assert (len(agent.messages), await gate.find("desks")) == (2, None)

    await paid.result(60)
    await paid.accept("80.00 USD")
    await undone.revoke()
    await undone.settled(60)
    budget = await gate.budget("q4")
    assert (budget.held, budget.spent) == (Money("0.00 USD"), Money("80.00 USD"))
    assert budget.available == Money("170.00 USD")


async def test_a_budget_that_does_not_fit_says_why(gate, stock_agent):
    supplier = await gate.connect((await stock_agent()).url)
    with pytest.raises(holdback.InvalidInput, match="no budget"):
        await supplier.delegate("slow", hold="0.00 USD", budget="q4")
    await gate.set_budget("q4", "250.00 USD")
    with pytest.raises(holdback.InvalidInput, match="in USD"):
        await supplier.delegate("slow", hold="1.00 EUR", budget="q4")
    await supplier.delegate("slow", hold=HOLD, budget="q4")
    with pytest.raises(holdback.BudgetExceeded, match="already uses"):
        await gate.set_budget("q4", "99.99 USD")
    with pytest.raises(holdback.InvalidInput, match="in USD"):
        await gate.set_budget("q4", "500.00 EUR")


RACER = """
import asyncio, sys, holdback

async def main(store, url):
    gate = holdback.Gate(store, delegator="https://buyer.example")
    supplier = await gate.connect(url, updates="poll")
    await supplier.delegate("slow", hold="0.00 USD", poll_after=3600)
    print("ready", flush=True)
    sys.stdin.readline()
    shared = await supplier.delegate("slow", hold="1.00 USD", key="shared", poll_after=3600)
    tries = [
        supplier.delegate("slow", hold="100.00 USD", budget="q4", poll_after=3600) for _ in range(8)
    ]
    ends = await asyncio.gather(*tries, return_exceptions=True)
    assert all(isinstance(end, holdback.Delegation | holdback.BudgetExceeded) for end in ends), ends
    print(shared.id, sum(isinstance(end, holdback.Delegation) for end in ends))
    await gate.close()

asyncio.run(main(*sys.argv[1:]))
"""


async def test_processes_race_for_a_budget_and_a_key(gate, store_location, stock_agent):
    agent = await stock_agent()
    await gate.set_budget("q4", "1050.00 USD")
    command = [sys.executable, "-c", RACER, store_location, agent.url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    racers = [await asyncio.create_subprocess_exec(*command, **pipes) for _ in range(3)]
    for racer in racers:
        assert await racer.stdout.readline() == b"ready\n"
    ends = await asyncio.gather(*(racer.communicate(b"go\n") for racer in racers))

    ids, won = zip(*(output.split() for output, _ in ends), strict=True)
    assert (len(set(ids)), sum(map(int, won))) == (1, 10)
    assert (await gate.budget("q4")).held == Money("1000.00 USD")
    assert len(agent.messages) == 3 + 1 + 10


async def test_a_key_names_one_delegation_until_it_is_superseded(gate, stock_agent):
    agent = await stock_agent()
    supplier = await gate.connect(agent.url)
    calls = [supplier.delegate("slow", hold=HOLD, key="req-812") for _ in range(5)]
    first, *repeats = await asyncio.gather(*calls)
    assert ({order.id for order in repeats}, len(agent.messages)) == ({first.id}, 1)
    with pytest.raises(holdback.InvalidInput, match="something else"):
        await supplier.delegate("desks", hold=HOLD, key="req-812")
    with pytest.raises(holdback.CompensationUnconfirmedError):
        await supplier.delegate("desks", hold=HOLD, key="req-812", supersedes=first)

    await first.revoke()
    await first.settled(60)
    second = await supplier.delegate("desks", hold=HOLD, key="req-812", supersedes=first)
    assert (await gate.find("req-812")).id == second.id != first.id


async def test_an_id_is_never_reused(gate, stock_agent):
    supplier = await gate.connect((await stock_agent()).url)
    await supplier.delegate("chairs", hold=HOLD, id="d-1")
    with pytest.raises(holdback.InvalidInput, match="taken"):
        await supplier.delegate("chairs", hold=HOLD, id="d-1", key="fresh")
    assert await gate.find("fresh") is None


async def test_a_job_rules_on_a_plain_suppliers_holds(
    gate, new_gate, store_location, stock_agent, oversight_key
):
    supplier = await gate.connect((await stock_agent(cooperative=False)).url)
    await gate.set_budget("q4", "500.00 USD")
    await (await supplier.delegate("chairs", hold=HOLD)).settled(60)
    order = await supplier.delegate("slow", hold=HOLD, budget="q4")
    await order.revoke()
    await order.result(60)

    job = new_gate(store_location)
    assert await job.holds("https://other.example") == []
    assert await new_gate(store_location, delegator="https://other.example").get(order.id) is None
    [held] = await job.holds(supplier.name)
    assert held.id == order.id
    assert await held.explain()
    ruling = {"by": "ledger job", "reason": "a third was shipped", "amount": "30.00 USD"}
    with pytest.raises(holdback.EvidenceRefused):
        await held.rule("write_off", signer=holdback.SigningKey.generate(), **ruling)
    await held.rule("write_off", signer=oversight_key, **ruling)

    view = await order.settled(60)
    assert (view.reason, view.written_off, view.released) == ("written_off", 3000, 7000)
    assert (await gate.budget("q4")).written_off == Money("30.00 USD")
    assert await job.holds() == []


async def test_a_revoked_identity_gets_no_work_and_no_belief(gate, stock_agent):
    agent = await stock_agent()
    supplier, other = await gate.connect(agent.url), await gate.connect((await stock_agent()).url)
    order = await supplier.delegate("slow", hold=HOLD)
    assert await gate.revoke_identity(supplier, "its key leaked") == [order.id]

    await order.result(60)
    assert (order.view.task, order.view.obligation) == ("canceled", "escalated")
    with pytest.raises(holdback.NotAllowed, match="revoked"):
        await supplier.delegate("chairs", hold=HOLD)
    assert (await other.delegate("chairs", hold=HOLD)).view.task_id


async def test_concurrent_callers_leave_one_whole_trail(new_gate, store_location, stock_agent):
    seen = []

    async def on_record(record):
        seen.append(record)
        raise RuntimeError("the audit sink is down")

    gates = [new_gate(store_location, on_record=on_record) for _ in range(2)]
    order = await (await gates[0].connect((await stock_agent()).url)).delegate("slow", hold=HOLD)
    handles = [await gate.get(order.id) for gate in gates]
    await asyncio.gather(*(handle.retry() for handle in handles * 10))
    await order.revoke()
    await order.settled(60)
    await gates[0].close()

    records = await order.records()
    assert sorted(seen) == records
    assert sum(record.event == "retry_requested" for record in records) == 20
    [(state,)] = await query(store_location, "SELECT state FROM holdback_delegations")
    assert core.evidence.verify_trail(state, "\n".join(r.line for r in records)) == len(records)


async def test_terms_are_written_in_pythons_units(new_gate, stock_agent):
    clock, agent = FakeClock(), await stock_agent()
    supplier = await new_gate(clock=clock).connect(agent.url)
    with pytest.raises(holdback.InvalidInput, match="number of seconds"):
        await supplier.delegate("slow", hold=HOLD, confirm_within="5m")
    with pytest.raises(holdback.InvalidInput, match="time zone"):
        await supplier.delegate("slow", hold=HOLD, deadline=datetime(2099, 1, 1))
    with pytest.raises(holdback.InvalidInput, match="float"):
        await supplier.delegate("slow", hold=100.0)
    with pytest.raises(holdback.InvalidInput, match="currency"):
        await supplier.delegate("slow", hold=HOLD, fee_cap="1.00 EUR")
    with pytest.raises(TypeError, match="cooperative"):
        await supplier.delegate("slow", hold=HOLD, cooperative=False)

    agent.undone = False
    deadline = datetime.fromtimestamp(clock.now() / 1000 + 60, UTC)
    order = await supplier.delegate("slow", hold=HOLD, deadline=deadline, fee_cap="5.00 USD")
    clock.advance(60)
    await order.result()
    view = await order.present(agent.receipt(order.id, fee=500))
    assert (view.detail["undo"]["cause"], view.spent, view.released) == ("deadline", 500, 9500)


async def test_no_token_is_stored_or_logged(new_gate, stock_agent, tmp_path, caplog, until):
    caplog.set_level("INFO")
    agent, gate = await stock_agent(), new_gate()
    calls = []

    def get_token():
        calls.append(None)
        if len(calls) == 2:
            raise RuntimeError("cannot refresh s3cr3t")
        return "s3cr3t"

    order = await (await gate.connect(agent.url, token=get_token)).delegate("slow", hold=HOLD)
    agent.fault = Response(json.dumps({"error": "bad token s3cr3t"}), 401)
    async with gate.running():
        await order.revoke()
        await until(lambda: len(agent.requests) > 1)

    assert "RuntimeError" in "".join(record.line for record in await order.records())
    assert "s3cr3t" not in caplog.text + repr(holdback.Credentials("s3cr3t"))
    assert not any(b"s3cr3t" in file.read_bytes() for file in tmp_path.iterdir())


async def test_a_bare_message_can_be_read_before_it_is_paid_for(new_gate, stock_agent):
    supplier = await new_gate().connect((await stock_agent()).url)
    order = await supplier.delegate("chat", hold=HOLD, settle="manual")
    assert ((await order.result(60)).parts[0].text, order.view.spent) == ("hello", 0)
    await order.revoke()
    assert (await order.settled(60)).released == 10000


async def test_read_only_work_needs_a_class_that_has_no_effects(new_gate, stock_agent):
    supplier = await new_gate().connect((await stock_agent(cooperative=False)).url)
    with pytest.raises(holdback.InvalidInput, match="has effects"):
        await supplier.delegate("slow", hold=HOLD, exemption="read_only")
    order = await supplier.delegate("slow", hold=HOLD, exemption="read_only", class_="research")
    await order.revoke()
    assert (await order.settled(60)).reason == "exempt"


async def test_a_send_is_cut_at_its_time_limit(new_gate, stock_agent):
    async def silence(scope, receive, send):
        await asyncio.Event().wait()

    agent = await stock_agent(cooperative=False)
    agent.fault = silence
    order = await (await new_gate().connect(agent.url)).delegate("slow", hold=HOLD, send_within=3)
    assert (order.view.task, order.view.held) == ("in_doubt", 10000)


async def test_a_delegate_that_is_cancelled_before_its_hold_sends_nothing(new_gate, stock_agent):
    asked, stopped = asyncio.Event(), asyncio.Event()

    async def token():
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    agent, gate = await stock_agent(), new_gate()
    supplier = await gate.connect(agent.url, token=token)
    delegating = asyncio.create_task(supplier.delegate("slow", hold=HOLD))
    await asked.wait()
    delegating.cancel()
    await stopped.wait()
    assert (await gate.holds(), agent.requests) == ([], [])


WITHOUT_EXTRAS = """
import sys
sys.modules.update(a2a=None, asyncpg=None, opentelemetry=None)
import asyncio, holdback

async def main(store, url):
    gate = holdback.Gate(store, delegator="https://buyer.example")
    supplier = await gate.connect(url)
    async with gate.running():
        order = await gate.find("req-812")
        await order.revoke()
        print((await order.settled(60)).reason, *await order.stored_result())
        try:
            await supplier.delegate("chairs", hold="1.00 USD")
        except ModuleNotFoundError as error:
            print(error, await gate.holds())

asyncio.run(main(*sys.argv[1:]))
"""


async def test_only_sending_needs_the_extra(new_gate, stock_agent, tmp_path):
    agent, gate = await stock_agent(), new_gate()
    await (await gate.connect(agent.url)).delegate("slow", hold=HOLD, key="req-812")
    await gate.close()
    command = [sys.executable, "-c", WITHOUT_EXTRAS, tmp_path / "holds.db", agent.url]
    output = await asyncio.to_thread(subprocess.check_output, command, text=True)
    assert output == "compensated task\nspeaking a2a needs holdback[a2a] []\n"
