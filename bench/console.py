"""Each page of the console, on a store of 1,000 holds and on one of 100,000."""

import asyncio
import contextlib
import os
import sqlite3
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from bench.measure import ROOT, Contender, Figures, interleave, timed
from bench.workload import BUYER, SUPPLIER, renamed
from holdback import Gate, SigningKey

_PAID, _WAITING = "a" * 32, "b" * 32
_MONTH_MS = 30 * 86_400_000
_PAGES = {
    "needs_you": "/",
    "holds": "/holds",
    "holds_filtered": "/holds?budget=ops&show=unsettled",
    "holds_by_id": f"/holds?q={_PAID}",
    "holds_by_word": "/holds?q=chairs",
    "hold": f"/hold?id={_PAID}",
    "budgets": "/budgets",
    "budget": "/budget?name=company",
    "journal": "/journal?budget=ops",
    "observed": "/observed",
}
# No index has the words of an order, so a word that none has reads every row.
_UNINDEXED = {"holds_by_absent_word": "/holds?q=zebras"}
# The column that has the time, in each table that a hold has rows in.
_TIMES = {
    "holdback_delegations": "opened_at",
    "holdback_delegation_tags": "opened_at",
    "holdback_journal": "at",
    "holdback_journal_tags": "at",
}


def by_store_size(directory: Path) -> Figures:
    ratios = {}
    with _serving(directory, 1_000) as small, _serving(directory, 100_000) as large:
        for name, path in (_PAGES | _UNINDEXED).items():
            times = interleave({"1k": _page(small, path), "100k": _page(large, path)}, 11, 5)
            ratios[name] = times["100k"] / times["1k"]
    worst = max((ratios[name] for name in _PAGES), key=lambda ratio: ratio.median)
    each = {f"console_{name}_100k_vs_1k": ratio for name, ratio in ratios.items()}
    return {"console_100k_vs_1k": worst} | each


def _page(client: httpx.Client, path: str) -> Contender:
    return timed(lambda: client.get(path).status_code == 200)


@contextlib.contextmanager
def _serving(directory: Path, count: int) -> Iterator[httpx.Client]:
    store = directory / f"{count}.db"
    asyncio.run(_make_two(store))
    _multiply(store, count)
    binary = os.environ.get("HOLDBACK_GATEWAY", ROOT / "target/release/holdback-gateway")
    command = [str(binary), "console", "--store", str(store), "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
        try:
            link = next(line for line in console.stdout or () if line.startswith("http"))
            url, _, secret = link.strip().partition("/welcome?pass=")
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                client.post("/welcome", data={"pass": secret, "name": "Ann"})
                yield client
        finally:
            console.terminate()


async def _make_two(store: Path) -> None:
    gate = Gate(store, delegator=BUYER, oversight=SigningKey.generate())
    await gate.set_budget("company", "900000000.00 USD")
    await gate.set_budget("ops", "900000000.00 USD", parent="company", approval_over="100.00 USD")

    @gate.effect("order", supplier=SUPPLIER)
    async def order(request: Any, *, key: str) -> str:
        return "placed"

    await order("4 chairs", hold="90.00 USD", budget="ops", id=_PAID)
    await order("40 chairs", hold="900.00 USD", budget="ops", id=_WAITING)
    await gate.close()


def _multiply(store: Path, count: int) -> None:
    """Copies the two over the past month, with their entries. One in ten waits for approval."""
    with contextlib.closing(sqlite3.connect(store)) as connection, connection:
        connection.row_factory = sqlite3.Row
        for table, time in _TIMES.items():
            rows = [dict(row) for row in connection.execute(f"SELECT * FROM {table}")]
            values = ", ".join(f":{column}" for column in rows[0])
            connection.executemany(
                f"INSERT INTO {table} VALUES ({values})", _copies(rows, time, count)
            )
        [(holds,)] = connection.execute("SELECT COUNT(*) FROM holdback_delegations")
        assert holds == count


def _copies(rows: list[dict[str, Any]], time: str, count: int) -> Iterator[dict[str, Any]]:
    of = {id: [row for row in rows if id in row["id"]] for id in (_PAID, _WAITING)}
    for number in range(2, count):
        original, id = _PAID if number % 10 else _WAITING, f"{number:032}"
        for row in of[original]:
            texts = {
                name: it.replace(original, id) for name, it in row.items() if isinstance(it, str)
            }
            copy = row | texts | {time: row[time] - 120_000 - _MONTH_MS * number // count}
            yield (
                copy | {"state": renamed(row["state"], {original: id})} if "state" in row else copy
            )
