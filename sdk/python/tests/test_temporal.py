"""Temporal, against its dev server."""

import dataclasses
import socket
import subprocess
import uuid
from datetime import timedelta
from pathlib import Path

import pytest
from temporalio import activity, workflow
from temporalio.api.common.v1 import Payload
from temporalio.client import Client, WorkflowFailureError
from temporalio.converter import DataConverter, PayloadCodec, WithSerializationContext
from temporalio.service import RPCError
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

with workflow.unsafe.imports_passed_through():
    from shop import HOLD, Shop, race_the_cancel

    import holdback
    import holdback.temporal

CHAIRS = {"workflow": "Buy", "input": {"item": "40 chairs"}}
# The other tests' imports share this process. The default build id would hash them all, and
# fastmcp's import hook, beartype's, cannot be loaded again inside the sandbox.
SHARED_PROCESS = {
    "build_id": "test",
    "debug_mode": True,  # On a loaded machine, a slow workflow task is no deadlock.
    "workflow_runner": SandboxedWorkflowRunner(
        restrictions=SandboxRestrictions.default.with_passthrough_modules("beartype")
    ),
}


@workflow.defn
class Buy:
    @workflow.run
    async def run(self, request: dict) -> str:
        return await workflow.execute_activity(
            "order", request["item"], start_to_close_timeout=timedelta(minutes=5)
        )


@workflow.defn
class BuyInSteps:
    """Neither its next run nor its child is given the envelope."""

    @workflow.run
    async def run(self, request: dict) -> str:
        if "holdback" in request:
            workflow.continue_as_new({"item": request["item"]})
        return await workflow.execute_child_workflow(Buy.run, request)


def worker_of(client, task_queue, ledger, place, options=SHARED_PROCESS):
    guard = holdback.temporal.Guard(ledger)

    @activity.defn
    @guard.scoped
    async def order(item: str) -> str:
        return await place(item)

    return Worker(
        client,
        task_queue=task_queue,
        workflows=[Buy, BuyInSteps],
        activities=[order],
        plugins=[guard],
        **options,
    )


class Reversing(PayloadCodec):
    async def encode(self, payloads):
        metadata = {"encoding": b"binary/reversed"}
        return [Payload(metadata=metadata, data=it.SerializeToString()[::-1]) for it in payloads]

    async def decode(self, payloads):
        return [Payload.FromString(it.data[::-1]) for it in payloads]


class KeyedByWorkflow(Reversing, WithSerializationContext):
    """Opens a payload only for the workflow that it was sealed for."""

    def __init__(self, owner=b"nobody"):
        self.owner = owner

    def with_context(self, context):
        return KeyedByWorkflow(f"{context.namespace}/{context.workflow_id}".encode())

    async def encode(self, payloads):
        sealed = await super().encode(payloads)
        for payload in sealed:
            payload.metadata["owner"] = self.owner
        return sealed

    async def decode(self, payloads):
        assert all(payload.metadata["owner"] == self.owner for payload in payloads)
        return await super().decode(payloads)


class DevServer:
    process = None

    def address(self):
        """Starts it if it is not running: on a busy machine, it can die while it starts."""
        if self.process is None or self.process.poll() is not None:
            tool = Path(__file__).resolve().parents[3] / "scripts/tool"
            directory = subprocess.check_output([tool, "temporal"], text=True).strip()
            with socket.create_server(("127.0.0.1", 0)) as free:
                self.port = free.getsockname()[1]
            command = [f"{directory}/temporal", "server", "start-dev", "--headless"]
            command += ["--ip", "127.0.0.1", "--port", str(self.port), "--log-level", "error"]
            self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        return f"127.0.0.1:{self.port}"


@pytest.fixture(scope="session")
def dev_server():
    server = DevServer()
    server.address()
    yield server
    server.process.kill()
    server.process.wait()


@pytest.fixture
async def client(dev_server, until):
    async def connected():
        try:
            client = await Client.connect(dev_server.address())
            await client.count_workflows()
        except (RuntimeError, RPCError):
            return None
        return client

    return await until(connected, timeout=150)


@pytest.fixture
def task_queue():
    return str(uuid.uuid4())


@pytest.fixture
async def shop(tmp_path):
    async with Shop(tmp_path).running() as shop:
        yield shop


@pytest.fixture
async def worker(client, task_queue, shop):
    async with worker_of(client, task_queue, shop.ledger, shop.place):
        yield


@pytest.fixture
async def gate(new_gate):
    gate = new_gate()
    async with gate.running():
        yield gate


@pytest.fixture
async def connect(gate, client, task_queue, shop):
    options = {"task_queue": task_queue, "extension": await shop.ledger.extension()}
    return lambda client=client, gate=gate, **more: holdback.temporal.connect(
        gate, client, **options | more
    )


async def test_a_workflow_completes(gate, client, task_queue, shop, worker):
    extension = await shop.ledger.extension()
    acme = await holdback.temporal.connect(gate, client, task_queue=task_queue, extension=extension)
    order = await acme.delegate(
        {"workflow": "Buy", "input": {"item": "40 chairs"}}, hold="1250.00 USD"
    )
    result = await order.result(timeout=60)
    assert result.value == "PO-1"

    assert (order.view.task_id, order.view.spent) == (order.id, 125000)
    assert "completed" in shop.events


@pytest.mark.parametrize("name", ["Buy", "BuyInSteps"])
@pytest.mark.parametrize("stop", ["cancel", "terminate"])
async def test_an_order_that_lands_after_the_stop_is_undone(
    connect, shop, worker, until, stop, name
):
    # The fence may fail the activity before the workflow has seen the cancel.
    ends = ("canceled",) if stop == "terminate" else ("canceled", "failed")
    acme = await connect(stop=stop)
    order = await race_the_cancel(shop, acme, CHAIRS | {"workflow": name}, until, ends)
    assert order.view.detail["peer_state"].endswith("TERMINATED") == (stop == "terminate")
    assert (await order.result(60)).value is None


async def test_work_revoked_before_any_worker_ran_never_orders(
    connect, client, task_queue, shop, new_gate
):
    first = new_gate()
    order = await (await connect(gate=first, stop="terminate")).delegate(CHAIRS, hold=HOLD)
    await order.revoke()
    await first.close()

    second = new_gate()
    await connect(gate=second)
    async with worker_of(client, task_queue, shop.ledger, shop.place), second.running():
        resumed = await second.get(order.id)
        await resumed.retry()
        assert ((await resumed.settled(90)).reason, shop.log) == ("no_compensation_required", [])


async def test_a_closed_workflows_id_starts_nothing(connect, new_gate, tmp_path, shop, worker):
    first = await (await connect()).delegate(CHAIRS, hold=HOLD)
    await first.settled(60)
    restored = await connect(gate=new_gate(tmp_path / "restored.db"))
    again = await restored.delegate(CHAIRS | {"input": {"item": "a"}}, hold=HOLD, id=first.id)
    assert ((await again.settled(60)).reason, shop.log) == ("completed", ["placed"])


async def test_a_codec_hides_no_receipt(connect, dev_server, client, task_queue, shop, until):
    converter = dataclasses.replace(DataConverter.default, payload_codec=Reversing())
    sealed = await Client.connect(dev_server.address(), data_converter=converter)
    async with worker_of(sealed, task_queue, shop.ledger, shop.place):
        await race_the_cancel(shop, await connect(sealed, stop="terminate"), CHAIRS, until)


async def test_a_codec_is_told_which_workflow_it_works_for(
    connect, dev_server, client, task_queue, shop
):
    converter = dataclasses.replace(DataConverter.default, payload_codec=KeyedByWorkflow())
    sealed = await Client.connect(dev_server.address(), data_converter=converter)
    async with worker_of(sealed, task_queue, shop.ledger, shop.place):
        order = await (await connect(sealed)).delegate(CHAIRS, hold=HOLD, settle="manual")
        assert (await order.result(60)).value == "PO-1"
        await order.revoke()
        assert (await order.settled(60)).reason == "compensated"


async def test_an_undelegated_workflow_gets_no_effect(client, task_queue, shop, worker):
    with pytest.raises(WorkflowFailureError) as failure:
        await client.execute_workflow(Buy.run, {"item": "a"}, id=task_queue, task_queue=task_queue)
    assert "not delegated through a gate" in str(failure.value.cause.cause)
    assert shop.log == []


async def test_bad_input_holds_nothing(connect, gate):
    with pytest.raises(holdback.InvalidInput, match="no issuer"):
        await connect(extension={"keys": []})
    acme = await connect()
    for message in ("Buy", {"workflow": "Buy", "input": [1]}, CHAIRS | {"input": {"holdback": 1}}):
        with pytest.raises(holdback.InvalidInput):
            await acme.delegate(message, hold=HOLD)
    with pytest.raises(holdback.InvalidInput, match="over A2A or MCP"):
        await acme.delegate(CHAIRS, hold=HOLD, authority=holdback.Authority("https://a.test", []))
    assert await gate.holds() == []


async def test_another_buyers_workflow_is_neither_adopted_nor_stopped(
    connect, client, new_gate, tmp_path
):
    theirs = await (await connect()).delegate(CHAIRS, hold=HOLD)
    other = new_gate(tmp_path / "other.db", delegator="https://other.example")
    ours = await (await connect(gate=other)).delegate(CHAIRS, hold=HOLD, id=theirs.id)
    view = await ours.revoke()
    assert (view.reason, view.task_id) == ("never_started", None)
    run = await client.get_workflow_handle(theirs.id).describe()
    assert not run.raw_description.workflow_extended_info.cancel_requested


async def test_a_later_workflow_with_the_same_id_is_not_stopped(
    connect, client, new_gate, task_queue, tmp_path
):
    gate = new_gate(tmp_path / "resumed.db")
    order = await (await connect(gate=gate)).delegate(CHAIRS, hold=HOLD, poll_after=600)
    await client.get_workflow_handle(order.id).terminate()
    later = await client.start_workflow(Buy.run, {}, id=order.id, task_queue=task_queue)
    await order.revoke()
    await order.result(60)
    assert order.view.task == "gone"
    assert not (await later.describe()).raw_description.workflow_extended_info.cancel_requested
