"""`holdback reconcile` on 10,000 and 100,000 rows, each against a store with as many orders."""

import asyncio
import contextlib
import hashlib
import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from bench.measure import Figure, Figures
from bench.workload import BUYER, SUPPLIER, renamed
from holdback import Gate, SigningKey

_ID, _KEY = "0" * 32, "req-0000000"
# The command, and then its own CPU seconds and peak memory. A child's `ru_maxrss` would start from
# the size of this process.
_MEASURED = """
import re, sys, time
from holdback._cli import main
main(sys.argv[1:])
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.process_time(), int(peak) * 1024 / 1e6, file=sys.stderr)
"""


def by_statement_size(directory: Path) -> Figures:
    (start, _), (small, _), (large, peak) = (
        _reconcile(directory, count) for count in (100, 10_000, 100_000)
    )
    figures = {
        "reconcile_10k_cpu_s": small,
        "reconcile_100k_cpu_s": large,
        "reconcile_100k_mb": peak,
        "reconcile_100k_vs_10k": large / small,
        "reconcile_100k_vs_10k_less_start": (large - start) / (small - start),
    }
    return {name: Figure([value]) for name, value in figures.items()}


def _reconcile(directory: Path, count: int) -> tuple[float, float]:
    """Of every hundred rows, five differ and one is a stranger's, in place of one of ours."""
    store, statement = directory / f"{count}.db", directory / f"{count}.csv"
    asyncio.run(_pay_for_one(store))
    _multiply(store, count)
    today = datetime.now(UTC)
    with open(statement, "w") as file:
        file.write("Acme statement\n\nDate;Invoice;Your reference;Description;Amount (USD)\n")
        for number in range(count):
            key = f"other-{number}" if number % 100 == 99 else f"req-{number:07}"
            amount = "1.400,00" if number % 20 == 0 else "1.250,00"
            file.write(f"{today:%Y-%m-%d};INV-{number};{key};Chairs, lot {number};{amount}\n")

    dates = [f"{today + timedelta(days):%Y-%m-%d}" for days in (-2, 2)]
    arguments = ["reconcile", str(statement), "--from", dates[0], "--to", dates[1], "--json"]
    command = [sys.executable, "-c", _MEASURED, *arguments, "--store", str(store)]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    shares = {"agrees": 94, "differs": 5, "missing": 1, "unknown": 1, "unclear": 0}
    assert json.loads(ran.stdout)["counts"] == {it: n * count // 100 for it, n in shares.items()}
    seconds, megabytes = map(float, ran.stderr.split())
    return seconds, megabytes


async def _pay_for_one(store: Path) -> None:
    gate = Gate(store, delegator=BUYER, oversight=SigningKey.generate())

    @gate.effect("order", supplier=SUPPLIER)
    async def order(request: Any, *, key: str) -> str:
        return "placed"

    await order("40 chairs", hold="1250.00 USD", id=_ID, key=_KEY)
    await gate.close()


def _multiply(store: Path, count: int) -> None:
    """Delegating so many would take minutes, so each is the one's row under new names."""
    with contextlib.closing(sqlite3.connect(store)) as connection, connection:
        connection.row_factory = sqlite3.Row
        [row] = map(dict, connection.execute("SELECT * FROM holdback_delegations"))

        def copies() -> Iterator[dict[str, Any]]:
            for number in range(count):
                key = f"req-{number:07}"
                id = hashlib.sha256(key.encode()).hexdigest()[:32]
                names = {"id": id, "business_key": key, "order_key": f"hb-{id}"}
                yield row | names | {"state": renamed(row["state"], {_ID: id, _KEY: key})}

        connection.execute("DELETE FROM holdback_delegations")
        values = ", ".join(f":{column}" for column in row)
        connection.executemany(f"INSERT INTO holdback_delegations VALUES ({values})", copies())
