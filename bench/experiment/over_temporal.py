"""Temporal's dev server: cancel with and without heartbeats, and terminate."""

import asyncio
import contextlib
import functools
import subprocess
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from typing import Any, Literal

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

import holdback
import holdback.temporal
from bench.experiment.agent import from_arguments
from bench.experiment.buyer import PATIENCE_SECONDS, POLL_SECONDS, Buy, Gated, Order, Plain
from bench.experiment.hosting import ROOT, announce_and_wait, listen

# How the buyer stops the workflow, and whether the activity heartbeats.
ADAPTERS: dict[str, tuple[Literal["cancel", "terminate"], bool]] = {
    "temporal-cancel-heartbeat": ("cancel", True),
    "temporal-cancel-no-heartbeat": ("cancel", False),
    "temporal-terminate": ("terminate", True),
}
_ATTEMPT = timedelta(minutes=5)
_STARTS = 3


async def _order(request: dict[str, Any]) -> None:
    await workflow.execute_activity(
        "order",
        args=[request["event"], request["heartbeats"]],
        start_to_close_timeout=_ATTEMPT,
        heartbeat_timeout=timedelta(minutes=1) if request["heartbeats"] else None,
        retry_policy=RetryPolicy(maximum_attempts=1),
        # The default does not wait, and would run the undo while the activity is still ordering.
        cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    )
    # An activity that finishes in spite of a cancel swallows it.
    if workflow.cancellation_reason() is not None:
        raise asyncio.CancelledError


@workflow.defn(name="order")
class Saga:
    """The compensation is in place before the step starts, and runs however the step ends."""

    @workflow.run
    async def run(self, request: dict[str, Any]) -> None:
        try:
            await _order(request)
        except BaseException:
            await workflow.execute_activity(
                "clean_up", request["event"], start_to_close_timeout=_ATTEMPT
            )
            raise


@workflow.defn(name="order")
class UnderLedger:
    @workflow.run
    async def run(self, request: dict[str, Any]) -> None:
        await _order(request)


@contextlib.contextmanager
def _heartbeating(wanted: bool) -> Iterator[None]:
    async def beat() -> None:
        while wanted:
            activity.heartbeat()
            await asyncio.sleep(POLL_SECONDS)

    task = asyncio.create_task(beat())
    try:
        yield
    finally:
        task.cancel()


@contextlib.asynccontextmanager
async def _dev_server() -> AsyncIterator[Client]:
    directory = subprocess.check_output([ROOT / "scripts/tool", "temporal"], text=True).strip()
    command = [f"{directory}/temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
    # On a busy machine, it can die while it starts.
    for _ in range(_STARTS):
        free, url = listen()
        free.close()
        address = url.removeprefix("http://")
        options = ["--port", address.partition(":")[2], "--log-level", "error"]
        with subprocess.Popen(command + options, stdout=subprocess.PIPE) as server:
            try:
                if client := await asyncio.wait_for(_client_of(server, address), PATIENCE_SECONDS):
                    yield client
                    return
            finally:
                server.kill()
    raise RuntimeError("Temporal's dev server did not start")


async def _client_of(server: subprocess.Popen[bytes], address: str) -> Client | None:
    # It answers calls before its start-up is over, and prints its first line only after that.
    assert server.stdout
    await asyncio.to_thread(server.stdout.readline)
    while server.poll() is None:
        with contextlib.suppress(RuntimeError, RPCError):
            client = await Client.connect(address)
            await client.count_workflows()
            return client
        await asyncio.sleep(POLL_SECONDS)
    return None


async def serve() -> None:
    async with from_arguments() as agent, _dev_server() as client:
        guard = holdback.temporal.Guard(agent.ledger)

        @activity.defn(name="order")
        async def bare(event: str, heartbeats: bool) -> None:
            with _heartbeating(heartbeats):
                await agent.bare(event)

        @activity.defn
        async def clean_up(event: str) -> None:
            await agent.clean_up(event)

        @activity.defn(name="order")
        @guard.scoped
        async def under_ledger(event: str, heartbeats: bool) -> None:
            with _heartbeating(heartbeats):
                await agent.under_ledger(event)

        worker = functools.partial(
            Worker,
            client,
            workflow_runner=UnsandboxedWorkflowRunner(),
            # A cancel reaches an activity only in the answer to a heartbeat.
            max_heartbeat_throttle_interval=timedelta(seconds=POLL_SECONDS),
            debug_mode=True,  # On a loaded machine, a slow workflow task is no deadlock.
        )
        async with (
            worker(task_queue="plain", workflows=[Saga], activities=[bare, clean_up]),
            worker(
                task_queue="holdback",
                workflows=[UnderLedger],
                activities=[under_ledger],
                plugins=[guard],
            ),
        ):
            address = client.service_client.config.target_host
            await announce_and_wait([address, await agent.ledger.extension()])


async def buyers(
    gate: holdback.Gate, address: str, extension: dict[str, Any]
) -> dict[tuple[str, str], Buy]:
    client = await Client.connect(address)

    async def plain(stop: str, heartbeats: bool, event: str) -> Order:
        request = {"event": event, "heartbeats": heartbeats}
        # The default would run the workflow again once the first has closed.
        once = WorkflowIDReusePolicy.REJECT_DUPLICATE
        with contextlib.suppress(WorkflowAlreadyStartedError):
            await client.start_workflow(
                "order", request, id=event, task_queue="plain", id_reuse_policy=once
            )
        run = client.get_workflow_handle(event)

        async def terminal_status() -> str:
            with contextlib.suppress(WorkflowFailureError):
                await run.result()
            status = (await run.describe()).status
            assert status
            return status.name.lower()

        return Plain("temporal", getattr(run, stop), terminal_status)

    async def gated(supplier: holdback.Supplier, heartbeats: bool, event: str) -> Order:
        request = {"event": event, "heartbeats": heartbeats}
        return await Gated.send(supplier, event, {"workflow": "order", "input": request})

    found: dict[tuple[str, str], Buy] = {}
    for adapter, (stop, heartbeats) in ADAPTERS.items():
        supplier = await holdback.temporal.connect(
            gate, client, task_queue="holdback", extension=extension, stop=stop
        )
        found[adapter, "plain"] = functools.partial(plain, stop, heartbeats)
        found[adapter, "holdback"] = functools.partial(gated, supplier, heartbeats)
    return found


if __name__ == "__main__":
    asyncio.run(serve())
