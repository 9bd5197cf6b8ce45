"""The gate and the ledger on a real Redis or Valkey server."""

import asyncio
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
import redis
from redis_store import RedisStore

import holdback
from holdback.testing import FakeSupplier

BUYER = "https://buyer.example"


class Server:
    def __init__(self, directory):
        tool = Path(__file__).parents[2] / "scripts/tool"
        found = Path(subprocess.check_output([tool, "redis"], text=True).strip())
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"redis://127.0.0.1:{port}"
        self._command = [
            next(it for it in (found / "redis-server", found / "valkey-server") if it.exists()),
            *("--bind", "127.0.0.1", "--port", str(port), "--dir", directory),
            *("--appendonly", "yes", "--appendfsync", "always", "--save", ""),
        ]

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        with redis.Redis.from_url(self.url) as client:
            while self._process.poll() is None:
                try:
                    return client.dbsize()
                except redis.ConnectionError:
                    time.sleep(0.05)
        raise AssertionError("the server did not start")

    def kill(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def server(tmp_path):
    server = Server(tmp_path)
    server.start()
    yield server
    server.kill()


def test_the_store_passes_the_kit_and_a_hold_is_released_on_it(server):
    script = Path(__file__).with_name("redis_store.py")
    printed = subprocess.check_output([sys.executable, script, server.url], text=True, timeout=120)
    assert printed == "available: 3750.00 USD\ncompensated\navailable: 5000.00 USD\n"


def test_racing_gates_keep_to_the_budget_and_their_holds_outlive_the_server(server):
    async def story():
        stores = [RedisStore(server.url, "holds") for _ in range(3)]
        *racers, restarted = (holdback.Gate(store, delegator=BUYER) for store in stores)
        await racers[0].set_budget("q4", "50.00 USD")
        async with FakeSupplier() as acme:
            suppliers = [await gate.connect(acme.url, updates="poll") for gate in racers]
            asked = (it.delegate("a chair", hold="10.00 USD", budget="q4") for it in suppliers * 6)
            outcomes = await asyncio.gather(*asked, return_exceptions=True)
            assert sum(isinstance(it, holdback.Delegation) for it in outcomes) == 5
            assert sum(isinstance(it, holdback.BudgetExceeded) for it in outcomes) == 7
            for gate in racers:
                await gate.close()

            server.kill()
            server.start()
            await restarted.connect(acme.url)
            async with restarted.running():
                holds = await restarted.holds()
                assert len(holds) == 5
                for hold in holds:
                    await hold.revoke()
                assert [(await it.settled(60)).released for it in holds] == [1000] * 5
            assert str((await restarted.budget("q4")).available) == "50.00 USD"
            assert acme.open_orders == []
        for store in stores:
            await store.close()

    asyncio.run(story())


def test_a_ledger_undoes_what_it_recorded_before_the_server_was_killed(server):
    key, orders = holdback.SigningKey.generate(), {}

    def new_ledger(store):
        ledger = holdback.Ledger(store, issuer="https://supplier.example", signer=key)

        @ledger.effect("order", lease=30)
        async def place(item, *, key):
            orders[key] = item

        @place.undo
        async def void(item, *, key):
            del orders[key]

        return ledger, place

    async def story():
        before, after = (RedisStore(server.url, "effects") for _ in range(2))
        ledger, place = new_ledger(before)
        work = await ledger.admit(None, delegator=BUYER, task_id="task-1")
        async with work.scope():
            await place("40 chairs")
        assert list(orders.values()) == ["40 chairs"]

        server.kill()
        server.start()
        ledger, _ = new_ledger(after)
        async with ledger.running():
            work = await ledger.work_of("task-1")
            assert await work.cancel()
            assert "receipt" in await work.answer(within=60)
        assert orders == {}
        await before.close()
        await after.close()

    asyncio.run(story())
