"""The buyer's examples, run as a user would, and the snippets of docs/buyer.md."""

import asyncio
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from a2a.types import TaskState
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from stock_agent import serve

import holdback
from holdback.store import NoRow

EXAMPLES = Path(__file__).resolve().parents[3] / "examples/python"


def start(example, *arguments, cwd):
    command = [sys.executable, EXAMPLES / example, *arguments]
    return asyncio.create_subprocess_exec(*command, cwd=cwd, stdout=subprocess.PIPE)


async def output(process):
    printed, _ = await process.communicate()
    assert process.returncode == 0
    return printed.decode()


async def test_the_buyer(stock_agent, tmp_path):
    agent = await stock_agent()
    agent.slow.add("40 chairs")
    assert await output(await start("buyer.py", agent.url, cwd=tmp_path)) == (
        "sent: 1250.00 USD is held\ncompensated: 0.00 USD is held\navailable: 50000.00 USD\n"
    )


async def test_the_host_with_its_own_store_survives_a_kill(
    stock_agent, tmp_path, oversight_key, until
):
    agent = await stock_agent(cooperative=False)
    agent.slow.add("40 chairs")
    oversight_key.save(tmp_path / "key.jwk")
    command = ("own_store.py", "state", f"{agent.url}/rpc", "key.jwk")
    first = await start(*command, cwd=tmp_path)
    await until(lambda: len(agent.requests) > 1)
    first.kill()
    await first.wait()

    agent.finish.set()
    assert await output(await start(*command, cwd=tmp_path)) == "completed closed 125000\n"
    assert len(agent.messages) == 1


async def test_answering_and_following_up(new_gate, stock_agent):
    acme = await new_gate().connect((await stock_agent()).url)

    order = await acme.delegate("ask about colours", hold="1250.00 USD")
    task = await order.result(timeout=60)
    while task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
        await order.answer("blue")
        task = await order.result(timeout=60)
    desks = await order.follow_up("10 desks to match", hold="3000.00 USD")

    assert (await desks.result(60)).context_id == task.context_id
    assert order.view.reason == "completed"


async def test_ordering_again(new_gate, stock_agent):
    agent = await stock_agent()
    agent.slow.add("40 chairs")
    acme = await new_gate().connect(agent.url)

    first = await acme.delegate("40 chairs", hold="1250.00 USD", key="req-812")
    await first.revoke()
    await first.settled(timeout=60)
    second = await acme.delegate("30 chairs", hold="950.00 USD", key="req-812", supersedes=first)

    assert (await second.settled(60)).spent == 95000


async def test_reconciling(new_gate, stock_agent, oversight_key):
    class Books:
        async def status_of(self, reference):
            return {"req-1": "voided", "req-2": "open"}.get(reference)

    gate, books = new_gate(), Books()
    acme = await gate.connect((await stock_agent(cooperative=False)).url)
    keys = ("req-1", "req-2", "req-3", None)
    orders = [await acme.delegate("slow", hold="1.00 USD", key=key) for key in keys]
    for revoked in orders:
        await revoked.revoke()
        await revoked.result(60)

    for order in await gate.holds():
        reference = order.view.detail.get("key")  # Your message told the supplier to record it.
        if order.view.task == "canceled" and await books.status_of(reference) == "voided":
            reason = f"the supplier's statement shows {reference} as voided"
            await order.rule("undone", by="nightly job", reason=reason, signer=oversight_key)

    # An order that stands, and two that the books have never heard of.
    assert {order.id for order in await gate.holds()} == {order.id for order in orders[1:]}


async def test_a_cron_job(new_gate, stock_agent):
    agent = await stock_agent()
    sender = new_gate()
    order = await (await sender.connect(agent.url, updates="poll")).delegate("slow", hold="1 USD")
    await sender.close()
    await (await new_gate().get(order.id)).revoke()
    gate = new_gate(credentials=lambda peer: holdback.Credentials())

    while (due_at := await gate.run_due()) is not None:
        await asyncio.sleep(due_at / 1000 - time.time())  # Or leave it to the next run of cron.

    assert (await order.refresh()).reason == "compensated"


async def test_a_webhook(new_gate, stock_agent):
    async def pushed(request):
        try:
            await gate.receive_push(request.headers, await request.body())
        except holdback.HoldbackError as refusal:
            return Response(status_code=403 if refusal.code == "not_allowed" else 400)
        return Response(status_code=204)

    async with serve(Starlette(routes=[Route("/", pushed, methods=["POST"])])) as url:
        gate = new_gate(webhook=holdback.Webhook(url, "a long and random secret"))
        acme = await gate.connect((await stock_agent()).url)
        order = await acme.delegate("40 chairs", hold="1250.00 USD", poll_after=3600)
        assert (await order.settled(60)).reason == "completed"


class ConnectionStore:
    dialect = "sqlite"

    def __init__(self, connection):
        self.connection = connection

    async def read(self, statement):
        return self.connection.execute(statement.sql, statement.parameters).fetchall()

    async def write(self, statements):
        answers = []
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            for statement in statements:
                cursor = self.connection.execute(statement.sql, statement.parameters)
                answers.append(cursor.fetchall())
                if statement.guard and cursor.rowcount == 0:
                    raise NoRow(statement.name)
        return answers


async def test_a_store_of_ones_own(new_gate, stock_agent, tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine.db", isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        gate = new_gate(ConnectionStore(connection))
        await gate.set_budget("q4", "150.00 USD")
        acme = await gate.connect((await stock_agent()).url)
        async with gate.running():
            orders = [acme.delegate("chairs", hold="100.00 USD", budget="q4") for _ in range(2)]
            order, refused = await asyncio.gather(*orders, return_exceptions=True)
            await order.settled(60)
        assert isinstance(refused, holdback.BudgetExceeded)
        assert (await gate.budget("q4")).spent == holdback.Money("100.00 USD")
