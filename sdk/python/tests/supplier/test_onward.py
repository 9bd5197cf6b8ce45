"""A child delegation as an effect."""

import asyncio
from types import SimpleNamespace

import pytest

import holdback
from holdback.testing import FakeClock, FakeSupplier

from .shop import PENDING, admit, claims, compensate

HOUR = 3600


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
async def executor(stack, clock):
    return await stack.enter_async_context(FakeSupplier(clock=clock))


@pytest.fixture
def start_planner(open_ledger, new_gate, clock, executor, tmp_path):
    async def start(store=tmp_path / "planner.db"):
        gate = new_gate(store, clock=clock)
        ledger = open_ledger(store, clock=clock, answer_within=0)
        onward = ledger.onward(gate, accept_after=HOUR)
        supplier = await gate.connect(executor.url)
        return SimpleNamespace(gate=gate, ledger=ledger, onward=onward, supplier=supplier)

    return start


async def plan(planner, executor, delegation="d-1", *, complete=True):
    """The parent's work: a child that completes."""
    work = await admit(planner.ledger, delegation)
    async with work.scope():
        child = await planner.onward.delegate(planner.supplier, "40 chairs", hold="1200.00 USD")
        (await executor.next_order()).complete()
        await child.result()
        if complete:
            await work.complete()
    return child


async def receipt(planner, clock, until, delegation="d-1"):
    async def answered():
        answer = await compensate(planner.ledger, delegation)
        return "receipt" in answer and answer

    return await clock.fast_forward(until(answered))


async def test_the_planner_signs_only_once_it_holds_the_executors_receipt(
    start_planner, executor, clock, kms, until
):
    planner = await start_planner()
    async with planner.gate.running(), planner.ledger.running():
        child = await plan(planner, executor)
        assert (child.view.task, child.view.obligation) == ("completed", "open")
        executor.undo = "not_yet"
        assert await compensate(planner.ledger) == PENDING

        async def is_overdue():
            return (await child.refresh()).obligation == "compensation_unconfirmed"

        await clock.fast_forward(until(is_overdue))
        assert await compensate(planner.ledger) == PENDING
        assert kms.stood == []

        executor.undo = "succeeds"
        (effect,) = claims(await receipt(planner, clock, until), kms)["effects"]
        assert (effect["kind"], effect["status"]) == ("delegation", "undone")
        assert (await child.refresh()).reason == "compensated"
        assert executor.open_orders == []


async def test_a_child_is_accepted_after_a_restart_once_its_parent_has_stood(
    start_planner, store_location, executor, clock, kms, until
):
    before = await start_planner(store_location)
    async with before.gate.running():
        unfinished = await plan(before, executor, "unfinished", complete=False)
        standing = await plan(before, executor, "d-1")
        recent_work = await admit(before.ledger, "recent")
        recent = await plan(before, executor, "recent", complete=False)
        clock.advance(HOUR / 2)
        await recent_work.complete()
    await before.ledger.close()
    clock.advance(HOUR / 2)

    after = await start_planner(store_location)
    async with after.gate.running(), after.ledger.running():
        view = await (await after.gate.get(standing.id)).settled()
        assert (view.reason, view.spent) == ("completed", 120000)
        assert {child.id for child in await after.gate.holds()} == {unfinished.id, recent.id}
        assert claims(await receipt(after, clock, until), kms)["outcome"] == "compensated"
        assert (await (await after.gate.get(standing.id)).refresh()).total == 0
    assert len(executor.open_orders) == 2


async def test_a_repeat_returns_the_same_child(start_planner, executor):
    planner = await start_planner()
    async with planner.gate.running(), (await admit(planner.ledger)).scope():

        def delegate(text, **terms):
            return planner.onward.delegate(planner.supplier, text, hold="1.00 USD", **terms)

        first, again = await asyncio.gather(delegate("chairs"), delegate("chairs"))
        assert first.id == again.id == (await delegate("chairs")).id
        with pytest.raises(holdback.InvalidInput, match="its own name"):
            await delegate("desks")
        assert (await delegate("desks", name="desks")).id != first.id
        with pytest.raises(holdback.InvalidInput, match="settle"):
            await delegate("lamps", settle="on_completion")
        assert len(await planner.gate.holds()) == 2


async def test_a_child_that_was_refused_leaves_nothing_in_doubt(start_planner, clock, kms, until):
    planner = await start_planner()
    await planner.gate.set_budget("small", "1.00 USD")
    async with (await admit(planner.ledger)).scope():
        with pytest.raises(holdback.BudgetExceeded):
            await planner.onward.delegate(planner.supplier, "x", hold="2.00 USD", budget="small")
    answer = await receipt(planner, clock, until)
    assert claims(answer, kms)["outcome"] == "no_compensation_required"


async def test_a_child_that_was_written_off_is_not_called_undone(
    start_planner, executor, clock, kms, until, oversight_key
):
    planner = await start_planner()
    async with planner.gate.running(), planner.ledger.running():
        child = await plan(planner, executor)
        executor.down = True
        await child.revoke()
        await child.rule("write_off", by="ana", reason="no answer", signer=oversight_key)
        assert claims(await receipt(planner, clock, until), kms)["outcome"] == "partial"
