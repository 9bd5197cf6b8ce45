"""The same thousand delegations, alone in a store and spread among a million."""

import asyncio
import contextlib
import itertools
import os
import random
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from bench.durable import stepping
from bench.measure import Contender, Figure, Figures, interleave, timed_on
from bench.workload import BUYER, start_delegations
from holdback._store import Database

_BATCH = 32
_DAY_MS = 86_400_000

# Each delegation is followed by 999 copies of its row and its records, so no two of the thousand
# share a page. The copies are open too, and so are in every index, but are not due for a year.
_COPY = f"""
    PRAGMA main.journal_mode = OFF;
    PRAGMA synchronous = OFF;
    DELETE FROM holdback_delegations;
    DELETE FROM holdback_records;
    CREATE TEMP TABLE copies AS
    WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999)
    SELECT d.id AS original, n, IIF(n, printf('%.28s-%03d', d.id, n), d.id) AS id
    FROM small.holdback_delegations d, counter ORDER BY d.id, n;

    INSERT INTO holdback_delegations
    SELECT c.id, revision, state, protocol, delegator, supplier, business_key, budget, currency,
        amount, opened_at, task, task_id, obligation, authority, reason, disputed, held, spent,
        written_off, released, last_error, wake_at + IIF(n, {365 * _DAY_MS}, 0)
    FROM copies c CROSS JOIN small.holdback_delegations d ON d.id = original;

    INSERT INTO holdback_records
    SELECT c.id, seq, line FROM copies c CROSS JOIN small.holdback_records r ON r.id = original;
    PRAGMA main.journal_mode = WAL;
"""


def by_store_size(directory: Path) -> Figures:
    stores = {"1k": str(directory / "thousand.db"), "1m": str(directory / "million.db")}
    with asyncio.Runner() as loop, contextlib.ExitStack() as stack:
        ids = list(loop.run(start_delegations(stores["1k"], 1000)))
        random.shuffle(ids)
        _multiply(stores["1k"], stores["1m"])
        steps, fetches = {}, {}
        for size, store in stores.items():
            steps[f"step_{size}_us"] = stack.enter_context(stepping(loop, store, ids))
            fetches[f"due_{size}_us"] = stack.enter_context(_fetching(loop, store, set(ids)))
        # A round is long enough to include its share of checkpoints.
        times = interleave(steps, rounds=11, count=500) | interleave(fetches, rounds=11, count=100)
    ratios = {
        f"scale_{work}_1m_vs_1k": times[f"{work}_1m_us"] / times[f"{work}_1k_us"]
        for work in ("step", "due")
    }
    worse: Figure = max(ratios.values(), key=lambda ratio: ratio.median)
    return times | ratios | {"scale_1m_vs_1k": worse}


def _multiply(small: str, large: str) -> None:
    shutil.copy(small, large)
    with contextlib.closing(sqlite3.connect(large, isolation_level=None)) as connection:
        connection.execute("ATTACH ? AS small", [small])
        connection.executescript(_COPY)
        [(count,)] = connection.execute("SELECT COUNT(*) FROM main.holdback_delegations")
        assert count == 1_000_000
    with open(large, "rb") as file:
        os.fsync(file)


@contextlib.contextmanager
def _fetching(loop: asyncio.Runner, store: str, due: Collection[str]) -> Iterator[Contender]:
    """The worker's own statement, which claims a batch. Time moves on, so they come due again."""
    database = Database(store)
    clock = itertools.count(int(time.time() * 1000) + _DAY_MS)
    claim = {"delegator": BUYER, "protocols": '["a2a"]', "busy": "[]", "limit": _BATCH}

    async def fetch() -> bool:
        now = next(clock)
        rows = await database.write(("claim_due_delegations", claim | {"now": now, "until": now}))
        return sum(row["id"] in due for row in rows) == _BATCH

    try:
        yield timed_on(loop, fetch)
    finally:
        loop.run(database.close())
