"""A send to completion over loopback, with Holdback on both sides and on neither."""

import asyncio
import contextlib
import sqlite3
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest, TaskState

from bench.measure import Contender, Figure, Figures, interleave, remote, timed_on
from bench.workload import BUYER, HELD
from holdback import Delegation, Gate, SigningKey, Supplier

_ORDER = "40 chairs"


def to_completion(directory: Path) -> Figures:
    store = directory / "holds.db"
    gate = Gate(store, delegator=BUYER, oversight=SigningKey.generate())
    stack = contextlib.AsyncExitStack()
    with (
        _supplier(directory, guarded=False) as plain,
        _supplier(directory, guarded=True) as guarded,
        asyncio.Runner() as loop,
    ):

        async def start() -> tuple[Supplier, dict[str, Contender]]:
            await stack.enter_async_context(gate.running())
            await gate.set_budget("q4", "10000000.00 USD")
            supplier = await gate.connect(guarded, token="opaque", scopes=HELD)
            http = await stack.enter_async_context(httpx.AsyncClient())
            return supplier, {
                "send_guarded_us": timed_on(loop, lambda: _guarded(supplier)),
                "send_blocking_us": await _plain(loop, plain, http, streaming=False),
                "send_streaming_us": await _plain(loop, plain, http, streaming=True),
            }

        try:
            supplier, contenders = loop.run(start())
            times = interleave(contenders, rounds=15, count=15)
            revoked = loop.run(_take_back(supplier))
        finally:
            loop.run(stack.aclose())

    with contextlib.closing(sqlite3.connect(store)) as connection:
        query = "SELECT LENGTH(state) FROM holdback_delegations WHERE id = ?"
        [(blob_bytes,)] = connection.execute(query, [revoked])
    faster = min(times["send_blocking_us"], times["send_streaming_us"], key=lambda it: it.median)
    return times | {
        "a2a_overhead": times["send_guarded_us"] / faster,
        "a2a_vs_streaming": times["send_guarded_us"] / times["send_streaming_us"],
        "blob_bytes": Figure([blob_bytes]),
    }


@contextlib.contextmanager
def _supplier(directory: Path, *, guarded: bool) -> Iterator[str]:
    job = {"directory": str(directory), "guarded": guarded}
    with remote([sys.executable, "-m", "bench.supplier"], job) as server:
        yield server.ask("url")


async def _delegate(supplier: Supplier, order: str) -> Delegation:
    key = str(uuid.uuid4())
    return await supplier.delegate(order, skill="procure", hold="1250.00 USD", budget="q4", key=key)


async def _guarded(supplier: Supplier) -> bool:
    order = await _delegate(supplier, _ORDER)
    task = await order.result(timeout=60)
    return order.view.spent == 125_000 and task.artifacts[0].parts[0].text == f"ordered {_ORDER}"


async def _plain(
    loop: asyncio.Runner, url: str, http: httpx.AsyncClient, *, streaming: bool
) -> Contender:
    client = await create_client(url, ClientConfig(streaming=streaming, httpx_client=http))

    async def send() -> bool:
        request = SendMessageRequest(message=new_text_message(_ORDER, role=Role.ROLE_USER))
        events = [event async for event in client.send_message(request)]
        if streaming:
            status, artifact = events[-1].status_update.status, events[-2].artifact_update.artifact
        else:
            status, artifact = events[-1].task.status, events[-1].task.artifacts[0]
        completed = status.state == TaskState.TASK_STATE_COMPLETED
        return completed and artifact.parts[0].text == f"ordered {_ORDER}"

    return timed_on(loop, send)


async def _take_back(supplier: Supplier) -> str:
    """Gives the id of a delegation that one receipt has closed."""
    order = await _delegate(supplier, "wait")
    await asyncio.sleep(0.5)  # For the order to be placed.
    await order.revoke()
    assert (await order.settled(timeout=60)).reason == "compensated"
    return order.id
