"""`holdback.sync`, and `holdback worker`. The supplier runs on the test's own event loop."""

import asyncio
import inspect
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from cli_support import BUYER, arun, run

import holdback
import holdback.sync
from holdback.testing import FakeSupplier

HOLD = {"hold": "10.00 USD"}


@pytest.fixture
async def acme():
    async with FakeSupplier() as supplier:
        yield supplier


def public(it):
    return {name for name in dir(it) if not name.startswith("_")}


async def test_it_has_every_name_and_argument_of_the_async_api(acme, new_gate, tmp_path):
    async def handles(gate, call):
        supplier = await call(gate.connect, acme.url)
        return gate, supplier, await call(supplier.delegate, "chairs", **HOLD)

    gate = holdback.sync.Gate(tmp_path / "sync.db", delegator=BUYER)
    twins = await handles(gate, asyncio.to_thread)
    originals = await handles(new_gate(), lambda method, *args, **terms: method(*args, **terms))
    await asyncio.to_thread(gate.close)
    made_with = [inspect.signature(it).parameters for it in (holdback.sync.Gate, holdback.Gate)]
    assert made_with[0] == made_with[1]
    for twin, original in zip(twins, originals, strict=True):
        assert public(twin) == public(original)
        for name in filter(lambda name: callable(getattr(original, name)), public(original)):
            ours, theirs = getattr(twin, name), getattr(original, name)
            assert inspect.signature(ours).parameters == inspect.signature(theirs).parameters
            assert not inspect.iscoroutinefunction(ours)


async def test_a_hold_is_revoked_and_superseded(acme, store_location):
    def story():
        gate = holdback.sync.Gate(store_location, delegator=BUYER)
        with gate.running():
            supplier = gate.connect(acme.url)
            first = supplier.delegate("chairs", key="k", **HOLD)
            with pytest.raises(holdback.CompensationUnconfirmedError):
                first.settled(timeout=0)
            assert [it.id for it in gate.holds(supplier)] == [first.id]
            gate.find("k").revoke()
            assert first.settled(timeout=60).released == 1000
            second = supplier.delegate("desks", key="k", supersedes=first, **HOLD)
            assert (gate.find("k").id, gate.find("other")) == (second.id, None)
            assert gate.revoke_identity(supplier) == [second.id]

    await asyncio.to_thread(story)


async def test_a_plain_callback_may_block_and_may_use_the_gate(acme, tmp_path):
    both_are_fetching, seen = threading.Barrier(2), []

    def token():
        both_are_fetching.wait(60)
        return "t0k"

    def on_record(record):
        seen.append(gate.budget("q4").held)

    def order(_):
        return supplier.delegate("chairs", budget="q4", **HOLD)

    gate = holdback.sync.Gate(tmp_path / "holds.db", delegator=BUYER, on_record=on_record)
    await asyncio.to_thread(gate.set_budget, "q4", "20.00 USD")
    supplier = await asyncio.to_thread(gate.connect, acme.url, token=token, updates="poll")
    with ThreadPoolExecutor(2) as threads:
        orders = await asyncio.to_thread(list, threads.map(order, range(2)))
    await asyncio.to_thread(gate.close)
    assert [it.view.task for it in orders] == ["working", "working"]
    assert seen[-1] == holdback.Money("20.00 USD")


async def test_an_async_callback_that_would_wait_for_itself_is_refused(acme, tmp_path):
    async def token():
        return gate.find("k")

    gate = holdback.sync.Gate(tmp_path / "holds.db", delegator=BUYER)
    supplier = await asyncio.to_thread(gate.connect, acme.url, token=token)
    with pytest.raises(holdback.NotAllowed, match="plain function"):
        await asyncio.to_thread(supplier.delegate, "chairs", **HOLD)
    await asyncio.to_thread(gate.close)


async def python(program, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(program), *arguments]
    ran = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.split()


async def test_forks_use_the_gate_while_the_parents_worker_and_threads_do(acme, store_location):
    program = """
        import os, sys, threading, holdback.sync
        gate = holdback.sync.Gate(sys.argv[1], delegator="buyer")
        stop = threading.Event()
        def look():
            while not stop.is_set():
                gate.holds()
        with gate.running():
            supplier = gate.connect(sys.argv[2])
            first = supplier.delegate("chairs", hold="1.00 USD")
            threading.Thread(target=look, daemon=True).start()
            for _ in range(3):
                if os.fork() == 0:
                    print(supplier.delegate("desks", hold="1.00 USD").id)
                    sys.exit()
            assert [os.wait()[1] for _ in range(3)] == [0, 0, 0]
            stop.set()
            first.revoke()
            print(first.settled(timeout=60).released, len(gate.holds()))
    """
    *ids, released, held = await python(program, store_location, acme.url)
    assert (len(set(ids)), released, held) == (3, "100", "3")


async def test_an_interrupt_ends_the_wait_and_releases_nothing(acme, tmp_path):
    program = """
        import signal, sys, holdback.sync
        gate = holdback.sync.Gate(sys.argv[1], delegator="buyer")
        order = gate.connect(sys.argv[2]).delegate("chairs", hold="1.00 USD")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            order.settled()
        except KeyboardInterrupt:
            print(order.refresh().held)
    """
    assert await python(program, tmp_path / "holds.db", acme.url) == ["100"]


async def test_an_interrupt_saves_its_revoke_before_the_process_exits(acme, new_gate, tmp_path):
    program = """
        import os, signal, sys, holdback.sync
        gate = holdback.sync.Gate(sys.argv[1], delegator=sys.argv[2])
        order = gate.connect(sys.argv[3]).delegate("chairs", hold="1.00 USD", revoke_on_stop=True)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 1)
            order.settled()
        except KeyboardInterrupt:
            print(order.id, flush=True)
            os._exit(0)
    """
    [id] = await python(program, tmp_path / "holds.db", BUYER, acme.url)
    assert (await new_gate().get(id)).view.detail["undo"]["cause"] == "revoked"


def test_a_guarded_function_blocks_and_its_steps_may_use_the_gate(tmp_path, oversight_key):
    gate = holdback.sync.Gate(tmp_path / "holds.db", delegator=BUYER, oversight=oversight_key)
    standing = set()

    @gate.effect("order", supplier="https://shop.example", verify=lambda id: id not in standing)
    def order(item):
        standing.add(f"{item}, with {gate.holds()[0].held} held")
        return next(iter(standing))

    order.undo(lambda id: standing.remove(id))
    assert public(order) == public(order._async)
    with gate.running():
        placed = order("chairs", settle="manual", **HOLD)
        assert placed.result() == "chairs, with 10.00 USD held"
        placed.revoke()
        assert (placed.settled(timeout=60).basis, standing) == ("observed", set())


APPLICATION = """
    import holdback
    async def connected():
        gate = holdback.Gate("holds.db", delegator="{buyer}")
        await gate.connect("{url}")
        return gate
    ledger = holdback.Ledger("effects.db", issuer="a", signer=holdback.SigningKey.generate())
    number = 7
"""
COMMAND = "import sys; from holdback._cli import main; sys.exit(main())"


@pytest.fixture
async def revoked(acme, new_gate, tmp_path):
    """A hold that owes an undo, beside an application that is not running."""
    source = textwrap.dedent(APPLICATION).format(buyer=BUYER, url=acme.url)
    (tmp_path / "application.py").write_text(source)
    gate = new_gate()
    order = await (await gate.connect(acme.url)).delegate("chairs", **HOLD)
    await acme.next_order()
    await gate.close()
    assert (await arun("revoke", order.id, "--store", tmp_path / "holds.db")).code == 0
    return order


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
async def test_the_worker_runs_alone_until_it_is_stopped(revoked, tmp_path, until, stop):
    async def is_closed():
        return (await revoked.refresh()).reason

    targets = ["application:connected", "application:ledger"]
    command = [sys.executable, "-c", COMMAND, "worker", *targets]
    worker = await asyncio.create_subprocess_exec(*command, cwd=tmp_path, stderr=subprocess.PIPE)
    try:
        assert b"working for" in await worker.stderr.readline()
        assert await until(is_closed) == "compensated"
    finally:
        worker.send_signal(stop)
    assert ((await worker.communicate())[1], worker.returncode) == (b"", 0)


async def test_one_pass_does_what_is_due(revoked, acme, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = await python(COMMAND, "worker", "application:connected", "--once", "--json")
    assert printed[0] == '{"due_at":'
    assert (await revoked.refresh()).task == "canceled"


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("json", "MODULE:NAME"),
        ("no_such.module:gate", "no module no_such.module"),
        ("json:gate", "has no gate"),
        ("math:pi", "gives a float"),
    ],
)
def test_what_is_no_gate_is_named(target, cause, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    ran = run("worker", target)
    assert (ran.code, cause in ran.err) == (2, True)
