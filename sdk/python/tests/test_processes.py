"""One gate or ledger, made at import, and then used after a fork or from another event loop."""

import asyncio
import subprocess
import sys

from shop import HOLD, Shop

import holdback
from holdback.testing import FakeSupplier

BUYER = "https://buyer.example"

# In a process of its own, because pytest's has other tests' threads.
FORKING = """
import asyncio, os, sys
import holdback

gate = holdback.Gate(sys.argv[1], delegator="https://buyer.example")
asyncio.run(gate.set_budget("parent", "1.00 USD"))
from_child, to_parent = os.pipe()
from_parent, to_child = os.pipe()

if os.fork() == 0:
    async def child():
        await gate.set_budget("early", "2.00 USD")
        os.write(to_parent, b".")
        os.read(from_parent, 1)
        await gate.set_budget("late", "3.00 USD")
        assert await gate.holds() == []

    asyncio.run(child())
    os._exit(0)

os.close(to_parent)
os.read(from_child, 1)
# The last to close a SQLite file deletes its log, and the parent must not think that it is.
asyncio.run(gate.close())
os.write(to_child, b".")
assert os.wait()[1] == 0
print(*(asyncio.run(gate.budget(name)).limit for name in ("parent", "early", "late")))
"""


def test_a_child_and_its_parent_lose_none_of_each_others_commits(store_location):
    command = [sys.executable, "-c", FORKING, store_location]
    printed = subprocess.check_output(command, text=True, timeout=120)
    assert printed == "1.00 USD 2.00 USD 3.00 USD\n"


async def on_another_loop(work):
    return await asyncio.to_thread(asyncio.run, work)


async def test_each_call_may_have_a_loop_of_its_own(new_gate, store_location):
    gate = new_gate(store_location)
    async with FakeSupplier() as fake:
        acme = await on_another_loop(gate.connect(fake.url))
        order = await on_another_loop(acme.delegate("40 chairs", hold=HOLD))
        await fake.next_order()
        await on_another_loop(order.revoke())
        assert (await on_another_loop(order.settled(60))).reason == "compensated"


async def test_threads_share_a_gate_whose_worker_runs_on_another(new_gate, store_location):
    gate = new_gate(store_location)
    await gate.set_budget("q4", "3750.00 USD")

    async def buy():
        try:
            return await acme.delegate("40 chairs", hold=HOLD, budget="q4")
        except holdback.BudgetExceeded:
            return None
        finally:
            await gate.close()

    async with FakeSupplier() as fake, gate.running():
        acme = await gate.connect(fake.url, updates="poll")
        orders = await asyncio.gather(*(on_another_loop(buy()) for _ in range(4)))
        for _ in range(3):
            (await fake.next_order()).complete()
        assert [(await order.settled(60)).spent for order in orders if order] == [125000] * 3


async def test_a_ledger_undoes_on_one_loop_what_it_did_on_another(tmp_path):
    shop = Shop(tmp_path)

    async def order():
        work = await shop.ledger.admit(None, delegator=BUYER, task_id="task-1")
        async with work.scope():
            await shop.place("40 chairs")
        return work

    work = await on_another_loop(order())
    await work.cancel()
    assert "receipt" in await work.answer(within=60)
    assert shop.log == ["placed", "voided"]
    await shop.ledger.close()
