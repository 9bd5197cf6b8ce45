import asyncio
import json

import pytest
from buying_agent import ScriptedModel, ask, buying_agent, main
from stores import MemoryStore

import holdback


@pytest.fixture
async def gate(tmp_path):
    gate = holdback.Gate(tmp_path / "holds.db", delegator="https://buyer.example")
    async with gate.running():
        yield gate


@pytest.fixture
async def agent(gate, fake):
    return buying_agent(ScriptedModel(), await gate.connect(fake.url))


async def test_a_run_that_is_left_alone_pays_for_its_order(agent, gate, fake):
    run = asyncio.create_task(ask(agent, "40 chairs"))
    order = await fake.next_order()
    order.complete()

    assert await run == "The tool says {'outcome': 'completed'}."
    assert (order.text, order.open) == ("40 chairs", True)
    assert await gate.holds() == []


@pytest.mark.parametrize("how", ["task.cancel", "abort_signal"])
async def test_cancelling_the_run_revokes_the_order_and_holds_until_it_is_undone(
    agent, gate, fake, how
):
    fake.undo = "not_yet"
    abort = asyncio.Event()
    run = asyncio.create_task(ask(agent, "40 chairs", abort))
    order = await fake.next_order()

    run.cancel() if how == "task.cancel" else abort.set()
    await asyncio.wait([run])

    [delegation] = await gate.holds()
    assert delegation.view.detail["undo"]["cause"] == "revoked"
    assert (order.open, delegation.view.held) == (True, 125_000)
    fake.undo = "succeeds"
    assert (await delegation.settled(timeout=120)).reason == "compensated"
    assert fake.open_orders == []


async def test_a_run_that_is_cancelled_while_its_hold_is_being_saved_leaves_no_order(fake):
    saving, go_on = asyncio.Event(), asyncio.Event()

    class SlowStore(MemoryStore):
        async def commit(self, expect, set):
            if any(key.startswith("requests/") for key in set):
                saving.set()
                await go_on.wait()
            return await super().commit(expect, set)

    store, opened = SlowStore(), asyncio.Queue()
    gate = holdback.Gate(store, delegator="https://buyer.example", on_record=opened.put_nowait)
    async with gate.running():
        agent = buying_agent(ScriptedModel(), await gate.connect(fake.url))
        run = asyncio.create_task(ask(agent, "40 chairs"))
        await saving.wait()

        run.cancel()
        await asyncio.wait([run], timeout=0.5)  # Its chance to end without having revoked.
        go_on.set()

        delegation = await gate.get(json.loads((await opened.get()).line)["id"])
        assert (await delegation.settled(timeout=30)).released == 125_000
        assert fake.open_orders == []


async def test_the_program(fake, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    await main(fake.url)

    assert capsys.readouterr().out.endswith(": 0.00 USD is held\n")
    assert fake.open_orders == []
