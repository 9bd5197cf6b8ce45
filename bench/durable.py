"""A durable step: load the state, call the component, and commit the state with its record."""

import asyncio
import contextlib
import itertools
import os
import sqlite3
from collections.abc import Awaitable, Callable, Iterable, Iterator
from pathlib import Path

from bench.measure import Contender, Figures, interleave, timed, timed_on
from bench.workload import BUYER, start_delegations
from holdback import Gate


def against_peers(directory: Path) -> Figures:
    store = str(directory / "holds.db")
    with (
        asyncio.Runner() as loop,
        stepping(loop, store, loop.run(start_delegations(store, 1))) as holdback,
        _sqlite(directory / "bare.db") as sqlite,
        _dbos(directory / "dbos.db") as dbos,
    ):
        contenders = {"step_us": holdback, "sqlite_commit_us": sqlite, "dbos_step_us": dbos}
        times = interleave(contenders, rounds=21, count=200)
    return times | {
        "step_vs_sqlite": times["step_us"] / times["sqlite_commit_us"],
        "step_vs_dbos": times["dbos_step_us"] / times["step_us"],
    }


async def stepper(gate: Gate, ids: Iterable[str]) -> Callable[[], Awaitable[bool]]:
    """Each call is one step, on the next of the delegations. With no worker, nothing is sent."""
    delegations = itertools.cycle([await gate.get(id) for id in ids])

    async def step() -> bool:
        delegation = next(delegations)
        return delegation is not None and (await delegation.retry()).task == "working"

    return step


@contextlib.contextmanager
def stepping(loop: asyncio.Runner, store: str, ids: Iterable[str]) -> Iterator[Contender]:
    gate = Gate(store, delegator=BUYER)
    try:
        yield timed_on(loop, loop.run(stepper(gate, ids)))
    finally:
        loop.run(gate.close())


@contextlib.contextmanager
def _sqlite(path: Path) -> Iterator[Contender]:
    """One statement on one row of 1 KB, on the caller's thread."""
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            CREATE TABLE states (id INTEGER PRIMARY KEY, state TEXT);
            INSERT INTO states VALUES (1, '');
        """)
        # SQLite writes nothing for a row that does not change.
        states = itertools.cycle([(os.urandom(512).hex(),) for _ in range(2)])
        update = "UPDATE states SET state = ? WHERE id = 1"
        yield timed(lambda: connection.execute(update, next(states)).rowcount == 1)


@contextlib.contextmanager
def _dbos(path: Path) -> Iterator[Contender]:
    """Synchronous steps that give 1 KB. Starting and ending their workflow is not counted."""
    from dbos import DBOS

    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{path}", "log_level": "ERROR"})
    state = os.urandom(512).hex()
    step = DBOS.step(name="step")(lambda: state)
    workflow: Contender = DBOS.workflow(name="steps")(timed(lambda: bool(step() == state)))
    DBOS.launch()
    try:
        yield workflow
    finally:
        DBOS.destroy()
