"""Step Functions, against moto. A loopback server stands in for Lambda, which needs Docker."""

import asyncio
import json
import os
import re
import subprocess
import sys

import boto3
import httpx
import pytest
from shop import HOLD, Shop, race_the_cancel
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import holdback
from holdback import step_functions
from holdback.testing._loopback import listen, serving

ORDER, COMPLETE, COMPENSATE = (
    f"arn:aws:lambda:us-east-1:123456789012:function:{name}"
    for name in ("order", "complete", "compensate")
)
CHAIRS = {"item": "40 chairs"}
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
}
MOTO = """
import sys
from moto.server import ThreadedMotoServer
server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
sys.stdin.read()
"""


def handlers_of(ledger, place):
    guard = step_functions.Guard(ledger)

    async def order(event):
        async with guard.scope(event):
            return {"order": await place(event["input"]["item"])}

    async def complete(event):
        await guard.complete(event)
        return event["input"]

    async def compensate(event):
        return await guard.compensate(event)

    return {"order": order, "complete": complete, "compensate": compensate}


def definitions():
    orders = {
        "StartAt": "Order",
        "States": {
            "Order": step_functions.task(ORDER, Next="Complete"),
            "Complete": step_functions.task(COMPLETE, End=True),
        },
    }
    undo = step_functions.compensation_definition(COMPENSATE)
    wait = {"Type": "Wait", "Seconds": 600, "End": True}
    waits = orders | {"States": {"Order": step_functions.task(ORDER, Next="Wait"), "Wait": wait}}
    return {"orders": orders, "waits": waits, "holdback_compensate": undo}


class Aws:
    def __init__(self, url, lambda_listener):
        self.url = url
        self.lambda_listener = lambda_listener
        httpx.post(
            f"{url}/moto-api/config", json={"stepfunctions": {"execute_state_machine": True}}
        )
        self.session = boto3.Session("testing", "testing", region_name="us-east-1")
        self.client = self.session.client("stepfunctions", endpoint_url=url)
        role = "arn:aws:iam::123456789012:role/orders"
        self.orders, self.waits, _ = (
            self.client.create_state_machine(name=name, definition=json.dumps(it), roleArn=role)[
                "stateMachineArn"
            ]
            for name, it in definitions().items()
        )


@pytest.fixture(scope="module")
def aws():
    listener, _ = listen()
    with listener, pytest.MonkeyPatch.context() as patch:
        for name, value in OFFLINE.items():
            patch.setenv(name, value)
        # moto sends a Task state's calls to this port.
        environment = os.environ | {"MOTO_PORT": str(listener.getsockname()[1])}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([sys.executable, "-c", MOTO], env=environment, **pipes) as moto:
            try:
                yield Aws(f"http://127.0.0.1:{int(moto.stdout.readline())}", listener)
            finally:
                moto.kill()


@pytest.fixture
async def shop(tmp_path, aws):
    shop = Shop(tmp_path)
    handlers = handlers_of(shop.ledger, shop.place)

    async def invoke(request):
        handler = handlers[re.split("[:/]", request.path_params["function"])[-1]]
        try:
            return JSONResponse(await handler(await request.json()))
        except (holdback.HoldbackError, KeyError) as error:
            failure = {"errorType": type(error).__name__, "errorMessage": str(error)}
            return JSONResponse(failure, headers={"X-Amz-Function-Error": "Unhandled"})

    route = Route("/2015-03-31/functions/{function}/invocations", invoke, methods=["POST"])
    async with shop.running(), serving(Starlette(routes=[route]), aws.lambda_listener.dup()):
        yield shop


@pytest.fixture
async def gate(new_gate):
    gate = new_gate()
    async with gate.running():
        yield gate


@pytest.fixture
async def connect(gate, aws, shop):
    options = {"extension": await shop.ledger.extension(), "endpoint_url": aws.url}
    return lambda gate=gate, arn=aws.orders: step_functions.connect(
        gate, arn, session=aws.session, **options
    )


async def test_an_execution_completes(gate, aws, shop):
    state_machine, endpoint_url = aws.orders, aws.url
    extension = await shop.ledger.extension()
    acme = await step_functions.connect(
        gate, state_machine, extension=extension, endpoint_url=endpoint_url
    )
    order = await acme.delegate({"item": "40 chairs"}, hold="1250.00 USD")
    execution = await order.result(timeout=60)
    assert json.loads(execution["output"]) == {"order": "PO-1"}

    assert order.view.task_id.endswith(f":execution:orders:{order.id}")
    assert (order.view.spent, "completed" in shop.events) == (125000, True)


async def test_an_order_that_lands_after_the_stop_is_undone(connect, shop, until):
    # In moto, the error of a task that was running takes the place of the stop.
    await race_the_cancel(shop, await connect(), CHAIRS, until, ends=("canceled", "failed"))


async def test_a_waiting_execution_is_aborted_and_its_order_undone(connect, aws, shop, until):
    order = await (await connect(arn=aws.waits)).delegate(CHAIRS, hold=HOLD)

    async def is_waiting():
        arn = order.view.task_id
        history = await asyncio.to_thread(aws.client.get_execution_history, executionArn=arn)
        return any(event["type"] == "WaitStateEntered" for event in history["events"])

    await until(is_waiting)
    await order.revoke()
    view = await order.settled(60)
    assert (view.task, view.reason, shop.log) == ("canceled", "compensated", ["placed", "voided"])


async def test_a_failed_execution_is_released_on_a_receipt(connect, shop):
    order = await (await connect()).delegate({}, hold=HOLD)
    view = await order.settled(60)
    assert (view.task, view.reason) == ("failed", "no_compensation_required")


async def test_a_compensation_that_is_slow_to_show_is_still_read(gate, aws, shop):
    described = set()

    def hide_at_first(params, **_):
        if "-undo-" in (arn := params["executionArn"]) and arn not in described:
            described.add(arn)
            params["executionArn"] += "-unknown"

    session = boto3.Session("testing", "testing")
    session.events.register("before-parameter-build.sfn.DescribeExecution", hide_at_first)
    options = {"extension": await shop.ledger.extension(), "endpoint_url": aws.url}
    acme = await step_functions.connect(gate, aws.orders, session=session, **options)
    order = await acme.delegate({}, hold=HOLD)
    assert (await order.settled(60)).reason == "no_compensation_required"
    assert described


async def test_a_used_name_starts_nothing(connect, new_gate, tmp_path, shop):
    first = await (await connect()).delegate(CHAIRS, hold=HOLD)
    await first.settled(60)
    restored = await connect(new_gate(tmp_path / "restored.db"))
    again = await restored.delegate({"item": "a desk"}, hold=HOLD, id=first.id)
    assert ((await again.settled(60)).reason, shop.log) == ("completed", ["placed"])


async def test_an_execution_without_the_envelope_still_has_a_ledger(aws, shop, until):
    start = {"stateMachineArn": aws.orders, "name": "plain", "input": json.dumps(CHAIRS)}
    started = await asyncio.to_thread(aws.client.start_execution, **start)
    await until(lambda: "completed" in shop.events)
    assert await shop.ledger.work_of(started["executionArn"])


async def test_bad_input_holds_nothing(connect, gate):
    with pytest.raises(holdback.InvalidInput, match="not the ARN"):
        await connect(arn="orders")
    acme = await connect()
    with pytest.raises(holdback.InvalidInput, match="names an execution"):
        await acme.delegate(CHAIRS, hold=HOLD, id="req 812")
    assert await gate.holds() == []


async def test_another_buyers_execution_is_not_adopted_even_with_the_same_input(
    new_gate, tmp_path, aws
):
    states = {"Wait": {"Type": "Wait", "Seconds": 600, "End": True}}
    machine = aws.client.create_state_machine(
        name="only_waits",
        definition=json.dumps({"StartAt": "Wait", "States": states}),
        roleArn="arn:aws:iam::123456789012:role/orders",
    )["stateMachineArn"]

    async def delegate(store, delegator):
        gate = new_gate(tmp_path / store, delegator=delegator)
        acme = await step_functions.connect(gate, machine, endpoint_url=aws.url)
        return (await acme.delegate(CHAIRS, hold=HOLD, id="order-1")).view

    first = await delegate("ann.db", "ann")
    assert (await delegate("bob.db", "bob")).reason == "never_started"
    aws.client.stop_execution(executionArn=first.task_id)
    assert (await delegate("restored.db", "ann")).task_id == first.task_id
