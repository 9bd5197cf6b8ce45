"""The same thousand delegations, alone in a store and spread among a million."""

import asyncio
import contextlib
import os
import random
import shutil
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.durable import stepping
from bench.measure import Contender, Figure, Figures, interleave, timed
from bench.workload import BUYER, start_delegations
from holdback.core import engine

_BATCH = 32
_DAY_MS = 86_400_000

# Each delegation is followed by 999 copies of its row and its records, so no two of the thousand
# share a page. The copies are open too, and so are in every index, but are not due for a year.
_COPY = """
    PRAGMA main.journal_mode = OFF;
    PRAGMA synchronous = OFF;
    DELETE FROM holdback_delegations;
    DELETE FROM holdback_records;
    CREATE TEMP TABLE copies AS
    WITH RECURSIVE counter (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counter WHERE n < 999)
    SELECT d.id AS original, n, IIF(n, printf('%.28s-%03d', d.id, n), d.id) AS id
    FROM small.holdback_delegations d, counter ORDER BY d.id, n;

    INSERT INTO holdback_delegations
    SELECT {columns}
    FROM copies c CROSS JOIN small.holdback_delegations d ON d.id = original;

    INSERT INTO holdback_records
    SELECT c.id, seq, line FROM copies c CROSS JOIN small.holdback_records r ON r.id = original;
    PRAGMA main.journal_mode = WAL;
"""


def by_store_size(directory: Path) -> Figures:
    stores = {"1k": str(directory / "thousand.db"), "1m": str(directory / "million.db")}
    with asyncio.Runner() as loop, contextlib.ExitStack() as stack:
        ids = loop.run(start_delegations(stores["1k"], 1000))
        random.shuffle(ids)
        _multiply(stores["1k"], stores["1m"])
        steps, fetches = {}, {}
        for size, store in stores.items():
            steps[f"step_{size}_us"] = stack.enter_context(stepping(loop, store, ids))
            fetches[f"due_{size}_us"] = stack.enter_context(_fetching(store))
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
        names = connection.execute("SELECT name FROM pragma_table_info('holdback_delegations')")
        changed = {"id": "c.id", "due_at": f"due_at + IIF(n, {365 * _DAY_MS}, 0)"}
        columns = ", ".join(changed.get(name, f"d.{name}") for (name,) in names)
        connection.executescript(_COPY.format(columns=columns))
        [(count,)] = connection.execute("SELECT COUNT(*) FROM main.holdback_delegations")
        assert count == 1_000_000
    with open(large, "rb") as file:
        os.fsync(file)


@contextlib.contextmanager
def _fetching(store: str) -> Iterator[Contender]:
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
