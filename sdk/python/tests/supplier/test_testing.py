"""holdback.testing, used as a buyer's own tests would use it."""

import asyncio
import re
from datetime import timedelta

import pytest

import holdback
from holdback.testing import FakeClock, FakeSupplier


async def test_a_revoked_order_is_undone(tmp_path):
    gate = holdback.Gate(tmp_path / "holds.db", delegator="https://buyer.example")
    async with FakeSupplier() as fake, gate.running():
        acme = await gate.connect(fake.url)
        delegation = await acme.delegate("40 chairs", hold="1250.00 USD")
        order = await fake.next_order()

        await delegation.revoke()

        assert (await delegation.settled()).reason == "compensated"
        assert not order.open


async def test_completed_work_is_paid_for_and_failed_work_is_undone(new_gate):
    gate = new_gate()
    async with FakeSupplier() as fake, gate.running():
        acme = await gate.connect(fake.url)
        chairs = await acme.delegate("40 chairs", hold="1250.00 USD")
        (await fake.next_order()).complete()
        desks = await acme.delegate("10 desks", hold="900.00 USD")
        (await fake.next_order()).fail()

        assert (await chairs.result()).artifacts[0].parts[0].text == "ordered 40 chairs"
        assert (await chairs.settled()).spent == 125000
        assert (await desks.settled()).released == 90000
        assert [order.text for order in fake.open_orders] == ["40 chairs"]


async def test_a_month_of_silence_releases_nothing(new_gate):
    clock = FakeClock()
    gate = new_gate(clock=clock)
    async with FakeSupplier(clock=clock) as fake, gate.running():
        delegation = await (await gate.connect(fake.url)).delegate("40 chairs", hold="1250.00 USD")
        await fake.next_order()
        fake.down = True
        await delegation.revoke()

        clock.advance(timedelta(days=30))
        assert (await delegation.refresh()).obligation == "compensation_unconfirmed"
        assert delegation.held == holdback.Money("1250.00 USD")

        fake.down = False
        assert (await clock.fast_forward(delegation.settled())).reason == "compensated"
        assert fake.open_orders == []


async def test_an_undo_can_be_slow_and_charge_a_fee(new_gate):
    clock = FakeClock()
    gate = new_gate(clock=clock)
    async with FakeSupplier(clock=clock) as fake, gate.running():
        fake.undo, fake.fee = "not_yet", "25.00 USD"
        acme = await gate.connect(fake.url)
        delegation = await acme.delegate("40 chairs", hold="1250.00 USD", fee_cap="50.00 USD")
        await fake.next_order()
        await delegation.revoke()
        await delegation.result()
        assert (delegation.view.task, delegation.view.held) == ("canceled", 125000)

        fake.undo = "succeeds"
        assert (await clock.fast_forward(delegation.settled())).spent == 2500


async def test_an_irreversible_order_is_escalated(new_gate, until):
    gate = new_gate()
    async with FakeSupplier() as fake, gate.running():
        fake.undo = "irreversible"
        delegation = await (await gate.connect(fake.url)).delegate("40 chairs", hold="1250.00 USD")
        order = await fake.next_order()
        await delegation.revoke()

        async def is_escalated():
            return (await delegation.refresh()).obligation == "escalated"

        await until(is_escalated)
        assert order.open


async def test_a_plain_supplier_cancels_and_leaves_the_order(new_gate, oversight_key):
    gate = new_gate()
    async with FakeSupplier(cooperative=False) as fake, gate.running():
        delegation = await (await gate.connect(fake.url)).delegate("40 chairs", hold="1250.00 USD")
        order = await fake.next_order()
        await delegation.revoke()
        await delegation.result()
        assert (delegation.view.task, delegation.view.held) == ("canceled", 125000)
        assert order.open
        view = await delegation.rule("keep", by="ana", reason="delivered", signer=oversight_key)
        assert view.spent == 125000


async def test_the_card_can_demand_scopes(new_gate):
    async with FakeSupplier(scopes=["read", "write"]) as fake:
        acme = await new_gate().connect(fake.url, token={"access_token": "t", "scope": "write"})
        with pytest.raises(holdback.CapabilityScopeDivergence) as refusal:
            await acme.delegate("40 chairs", skill="procure", hold="1250.00 USD")
        assert (refusal.value.missing, fake.orders) == (["read"], [])


async def test_leaving_ends_everything_that_it_started(new_gate, until, caplog):
    before, gate = asyncio.all_tasks(), new_gate()
    async with FakeSupplier() as fake, gate.running():
        await (await gate.connect(fake.url)).delegate("40 chairs", hold="1250.00 USD")
        await fake.next_order()

    def left():
        # sse-starlette keeps one watcher for as long as the loop lives.
        watcher = re.compile(r"shutdown\w*\(\) running at \S+/sse_starlette/")
        return [t for t in asyncio.all_tasks() - before if not watcher.search(repr(t))]

    await until(lambda: not left())
    assert not caplog.records
    with pytest.raises(ConnectionError):
        await gate.connect(fake.url)
