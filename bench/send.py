"""A send to completion over loopback, with Holdback on both sides and on neither."""

import asyncio
import contextlib
import os
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest, TaskState

from bench import profile
from bench.measure import Contender, Figures, interleave, remote, timed_on
from bench.workload import BUYER, HELD
from holdback import Gate, SigningKey, Supplier

_ORDER = "40 chairs"


def to_completion(directory: Path) -> Figures:
    gate = Gate(directory / "holds.db", delegator=BUYER, oversight=SigningKey.generate())
    stack = contextlib.AsyncExitStack()
    with (
        _supplier(directory, guarded=False) as (plain, _),
        _supplier(directory, guarded=True) as (guarded, _),
        asyncio.Runner() as loop,
    ):

        async def start() -> dict[str, Contender]:
            await stack.enter_async_context(gate.running())
            await gate.set_budget("q4", "10000000.00 USD")
            supplier = await gate.connect(guarded, token="opaque", scopes=HELD)
            http = await stack.enter_async_context(httpx.AsyncClient())
            return {
                "send_guarded_us": timed_on(loop, lambda: _guarded(supplier)),
                "send_blocking_us": await _plain(loop, plain, http, streaming=False),
                "send_streaming_us": await _plain(loop, plain, http, streaming=True),
            }

        try:
            times = interleave(loop.run(start()), rounds=15, count=15)
        finally:
            loop.run(stack.aclose())

    faster = min(times["send_blocking_us"], times["send_streaming_us"], key=lambda it: it.median)
    return times | {"a2a_overhead": times["send_guarded_us"] / faster}


def profiles(directory: Path) -> Figures:
    gate = Gate(directory / "holds.db", delegator=BUYER, oversight=SigningKey.generate())
    with _supplier(directory, guarded=True) as (url, pid), asyncio.Runner() as loop:
        loop.run(gate.set_budget("q4", "10000000.00 USD"))
        supplier = loop.run(gate.connect(url, token="opaque", scopes=HELD))
        sends = timed_on(loop, lambda: _guarded(supplier))
        figures: Figures = {}
        for side, process in {"send_buyer": os.getpid(), "send_supplier": pid}.items():
            figures |= profile.shares(side, process, profile.PYTHON, lambda: sends(100), directory)
        loop.run(gate.close())
    return figures


@contextlib.contextmanager
def _supplier(directory: Path, *, guarded: bool) -> Iterator[tuple[str, int]]:
    """Gives its URL and its process's id."""
    job = {"directory": str(directory), "guarded": guarded}
    with remote([sys.executable, "-m", "bench.supplier"], job) as server:
        yield server.ask("url"), server.pid


async def _guarded(supplier: Supplier) -> bool:
    key = str(uuid.uuid4())
    order = await supplier.delegate(
        _ORDER, skill="procure", hold="1250.00 USD", budget="q4", key=key
    )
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
