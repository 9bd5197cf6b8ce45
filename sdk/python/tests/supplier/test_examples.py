"""The runnable examples, each in a process of its own."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import holdback

EXAMPLES = Path(__file__).resolve().parents[4] / "examples"


def run(script, *arguments):
    """Returns only once every process that inherited the pipes has ended."""
    command = [sys.executable, EXAMPLES / script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=170)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


async def test_the_supplier(tmp_path, new_gate):
    supplier = await asyncio.create_subprocess_exec(
        sys.executable, EXAMPLES / "python/supplier.py", "0", cwd=tmp_path, stdout=subprocess.PIPE
    )

    async def line():
        return (await supplier.stdout.readline()).decode().strip()

    try:
        url = (await line()).removeprefix("listening on ")
        gate = new_gate()
        async with gate.running():
            acme = await gate.connect(url)
            kept = await acme.delegate("10 desks", hold="900.00 USD")
            assert await line() == "placed '10 desks'"
            order = await acme.delegate("40 chairs", hold="1250.00 USD", settle="manual")
            assert await line() == "placed '40 chairs'"
            await order.revoke()
            assert await line() == "voided '40 chairs'"
            assert (await order.settled()).reason == "compensated"
            assert (await kept.settled()).reason == "completed"
    finally:
        supplier.kill()
        await supplier.wait()


def test_the_chain():
    assert run("chain/chain.py").splitlines() == [
        "plan: called with orders:write plans:write tasks:read tasks:undo",
        "order: called with orders:write tasks:read tasks:undo",
        "order: placed 40 chairs",
        "order: voided 40 chairs",
        "plan: holds the executor's receipt",
        "orchestrator: closed as compensated, with 0.00 USD held",
        "open orders: 0",
    ]


async def test_the_demo(tmp_path, new_gate):
    for left_by_an_earlier_run in ("holds.db", "erp.db", "supplier.jwk"):
        (tmp_path / left_by_an_earlier_run).write_text("stale")
    story = run("demo/demo.py", tmp_path)
    assert "compensation_unconfirmed" in story
    assert "CapabilityScopeDivergence" in story
    gate = new_gate(tmp_path / "holds.db")
    assert (await gate.budget("furniture")).spent == holdback.Money("1250.00 USD")
    assert await gate.holds() == []

    lamps = (await gate.find("req-813")).view
    assert (lamps.reason, lamps.basis) == ("compensated", "observed")
    assert (await gate.budget("lighting")).spent == holdback.Money("60.00 USD")
    with closing(sqlite3.connect(tmp_path / "erp.db")) as erp:
        orders = erp.execute("SELECT item, status FROM orders WHERE agent = 'south'").fetchall()
    assert orders == [("1 lamp", "open"), ("20 lamps", "void")]


def test_the_demos_stock_supplier_has_no_holdback_in_it():
    check = "import sys, stock_supplier; sys.exit('holdback' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=EXAMPLES / "demo", check=True)
