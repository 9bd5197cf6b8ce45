"""The same thousand delegations, alone in a store and spread among a million."""

import asyncio
import contextlib
import itertools
import os
import shutil
import sqlite3
import time
import uuid
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

import httpx

from bench.lives import living
from bench.measure import Contender, Figures, interleave, timed, timed_on
from bench.workload import BUYER, HELD, SUPPLIER, card
from holdback import Gate, SigningKey, Terms
from holdback.core import engine, ledger

_BATCH = 32
_DAY_MS = 86_400_000
# Each table that an open delegation has rows in, and how to tell whose a row is.
_OWNERS = {
    "delegations": "id",
    "delegation_tags": "id",
    "keys": "id",
    "records": "id",
    "journal": "delegation",
    "journal_tags": "SUBSTR(id, LENGTH('delegation:') + 1, 32)",
}


def by_store_size(directory: Path) -> Figures:
    stores = {"1k": directory / "thousand.db", "1m": directory / "million.db"}
    works: dict[str, dict[str, Contender]] = {"step": {}, "due": {}, "life": {}}
    with asyncio.Runner() as loop, contextlib.ExitStack() as stack:
        ids = loop.run(_start_delegations(stores["1k"], 1000))
        _multiply(stores["1k"], stores["1m"])
        for size, store in stores.items():
            gate = Gate(store, delegator=BUYER, oversight=SigningKey.generate())
            stack.callback(loop.run, gate.close())
            works["step"][size] = timed_on(loop, loop.run(_stepping(gate, ids)))
            works["due"][size] = stack.enter_context(_fetching(store))
            works["life"][size] = timed_on(loop, living(gate, "team"))
        # A round is long enough to include its share of checkpoints. Lives add rows, so come last.
        counts = {"step": 500, "due": 50, "life": 100}
        times = {work: interleave(works[work], 11, count) for work, count in counts.items()}
    ratios = {f"scale_{work}_1m_vs_1k": it["1m"] / it["1k"] for work, it in times.items()}
    each = {f"scale_{work}_{size}_us": it[size] for work, it in times.items() for size in stores}
    return each | ratios | {"scale_1m_vs_1k": max(ratios.values(), key=lambda it: it.median)}


async def _start_delegations(store: Path, count: int) -> list[str]:
    """Saves delegations whose tasks are working, under three budgets. Gives their ids."""
    keys = {"keys": [SigningKey.generate().public_jwk]}
    extension = ledger.advertise(ledger.Home(ledger.mint_id(), None), SUPPLIER, keys, None)
    cooperative = card() | {"capabilities": {"extensions": [extension]}}

    def answer(request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            return httpx.Response(200, json=cooperative)
        ids = {"id": str(uuid.uuid4()), "contextId": str(uuid.uuid4())}
        task = ids | {"status": {"state": "TASK_STATE_WORKING"}}
        return httpx.Response(200, json={"jsonrpc": "2.0", "id": 1, "result": {"task": task}})

    gate = Gate(store, delegator=BUYER, oversight=SigningKey.generate())
    await gate.set_budget("company", "900000000.00 USD")
    await gate.set_budget("division", "900000000.00 USD", parent="company", period="quarter")
    await gate.set_budget("team", "900000000.00 USD", parent="division", period="month")
    ids = [uuid.uuid4().hex for _ in range(count)]
    # A million polls take four months.
    terms: Terms = {"budget": "team", "poll_after": 5, "stale_after": 365 * 86_400}
    async with httpx.AsyncClient(transport=httpx.MockTransport(answer)) as http:
        acme = await gate.connect(SUPPLIER, token="opaque", scopes=HELD, http=http)
        for id in ids:
            terms.update({"id": id, "key": id})
            await acme.delegate("chairs", hold="1250.00 USD", **terms)
    await gate.close()
    return ids


def _multiply(small: Path, large: Path) -> None:
    """Adds 999 copies of each delegation's rows, under random ids.

    The copies are open too, and so are in every index, but are not due for a year.
    """
    shutil.copy(small, large)
    with contextlib.closing(sqlite3.connect(large, isolation_level=None)) as connection:
        connection.executescript("""
            PRAGMA journal_mode = OFF;
            PRAGMA synchronous = OFF;
            PRAGMA cache_size = -500000;
            CREATE TEMP TABLE copies AS
            WITH RECURSIVE counter (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter LIMIT 999)
            SELECT id AS original, LOWER(HEX(RANDOMBLOB(16))) AS copy
            FROM holdback_delegations, counter;
        """)
        for table, owner in _OWNERS.items():
            _copy(connection, f"holdback_{table}", owner)
        [(count,)] = connection.execute("SELECT COUNT(*) FROM holdback_delegations")
        assert count == 1_000_000
        connection.execute("PRAGMA journal_mode = WAL")
    with open(large, "rb") as file:
        os.fsync(file)


def _copy(connection: sqlite3.Connection, table: str, owner: str) -> None:
    changed = {
        "id": "REPLACE(id, original, copy)",
        "business_key": "copy",
        "delegation": "copy",
        "task_id": "copy",
        "due_at": f"due_at + {365 * _DAY_MS}",
    }
    names = connection.execute("SELECT name FROM pragma_table_info(?)", [table])
    columns = ", ".join(changed.get(name, name) for (name,) in names)
    # In order of their ids, the copies go in several times faster.
    connection.executescript(f"""
        CREATE INDEX IF NOT EXISTS temp.in_order ON copies (copy, original);
        CREATE TEMP TABLE originals AS SELECT {owner} AS owner, * FROM {table};
        CREATE INDEX temp.owners ON originals (owner);
        INSERT INTO {table}
        SELECT {columns} FROM copies CROSS JOIN originals ON owner = original ORDER BY copy;
        DROP TABLE originals;
    """)


async def _stepping(gate: Gate, ids: list[str]) -> Callable[[], Awaitable[bool]]:
    """Each call is one step, on the next of the delegations. With no worker, nothing is sent."""
    delegations = itertools.cycle([await gate.get(id) for id in ids])

    async def step() -> bool:
        delegation = next(delegations)
        return delegation is not None and (await delegation.retry()).task == "working"

    return step


@contextlib.contextmanager
def _fetching(store: Path) -> Iterator[Contender]:
    """The worker's first step, tomorrow: it reads what is due, and gives a job for each."""
    config = {"store": {"kind": "sqlite"}, "gate": {"delegator": BUYER}}
    now = int(time.time() * 1000) + _DAY_MS

    def fetch() -> bool:
        rows: dict[str, Any] = {}
        input = {"command": {"work": {}}, "now": now, "rows": rows}
        while "reads" in (step := engine.run({"config": config, "input": input})):
            for read in step["reads"]:
                found = connection.execute(read["sql"]["sql"], read["sql"]["parameters"])
                rows[read["id"]] = [dict(row) for row in found]
        return len(step["jobs"]) >= _BATCH

    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.row_factory = sqlite3.Row
        yield timed(fetch)
