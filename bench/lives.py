"""Whole lives of a guarded function, from the hold to the close, beside DBOS's workflows."""

import asyncio
import contextlib
import os
import sqlite3
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench import profile
from bench.measure import Contender, Figures, interleave, timed, timed_on
from bench.workload import BUYER, SUPPLIER
from holdback import Gate, SigningKey

_IN_FLIGHT = 64


def against_dbos(directory: Path) -> Figures:
    with (
        asyncio.Runner() as loop,
        _holdback(loop, directory / "holds.db") as holdback,
        _dbos(loop, directory / "dbos.db") as ways,
    ):
        times = interleave({"life_us": holdback} | ways, rounds=5, count=4 * _IN_FLIGHT)
    fastest = min((times[way] for way in ways), key=lambda it: it.median)
    return times | {"lives_vs_dbos": fastest / times["life_us"]}


def profiles(directory: Path) -> Figures:
    with asyncio.Runner() as loop, _holdback(loop, directory / "holds.db") as lives:
        return profile.shares("life", os.getpid(), profile.PYTHON, lambda: lives(2000), directory)


def living(gate: Gate, budget: str) -> Callable[[], Awaitable[bool]]:
    """Each call holds money under a new business key, places an order and pays for it."""
    orders: dict[str, dict[str, str]] = {}

    @gate.effect("order", supplier=SUPPLIER, lease=60)
    async def order(item: str, *, key: str) -> Any:
        return orders.setdefault(key, {"id": key})

    @order.find
    async def look_up(item: str, *, key: str) -> Any:
        return [orders[key]] if key in orders else []

    async def life() -> bool:
        paid = await order("40 chairs", hold="1250.00 USD", budget=budget, key=str(uuid.uuid4()))
        return paid.view.reason == "completed" and paid.view.spent == 125_000

    return life


@contextlib.contextmanager
def _holdback(loop: asyncio.Runner, path: Path) -> Iterator[Contender]:
    gate = Gate(path, delegator=BUYER, oversight=SigningKey.generate())
    life = living(gate, "q4")
    stack = contextlib.AsyncExitStack()
    try:
        loop.run(gate.set_budget("q4", "900000000.00 USD"))
        loop.run(stack.enter_async_context(gate.running()))
        yield timed_on(loop, life, _IN_FLIGHT)
    finally:
        loop.run(stack.aclose())


@contextlib.contextmanager
def _dbos(loop: asyncio.Runner, path: Path) -> Iterator[dict[str, Contender]]:
    """Its transactions contend for SQLite's lock, so it may also run one workflow at a time."""
    from dbos import DBOS

    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        assert connection.execute("PRAGMA synchronous").fetchone() == (2,), "FULL is the default"
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR"})

    def order(item: str) -> dict[str, str]:
        return {"id": item}

    async def order_async(item: str) -> dict[str, str]:
        return {"id": item}

    step, step_async = DBOS.step()(order), DBOS.step()(order_async)

    def life() -> bool:
        return bool(step("40 chairs")["id"] == "40 chairs")

    async def life_async() -> bool:
        return bool((await step_async("40 chairs"))["id"] == "40 chairs")

    workflow, workflow_async = DBOS.workflow()(life), DBOS.workflow()(life_async)

    def on_threads(count: int) -> float:
        start = time.perf_counter()
        assert all(threads.map(lambda _: workflow(), range(count)))
        return time.perf_counter() - start

    DBOS.launch()
    try:
        with ThreadPoolExecutor(_IN_FLIGHT) as threads:
            yield {
                "dbos_in_tasks_us": timed_on(loop, workflow_async, _IN_FLIGHT),
                "dbos_on_threads_us": on_threads,
                "dbos_one_at_a_time_us": timed(workflow),
            }
    finally:
        DBOS.destroy()
