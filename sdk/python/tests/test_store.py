import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

import holdback
from holdback._store import Database
from holdback.store import NoRow, Statement


def budget(name, amount=100):
    return "set_budget", {"name": name, "currency": "USD", "amount": amount}


def hold(name, amount):
    delta = {"held": amount, "spent": 0, "written_off": 0}
    return "apply_budget_delta", {"name": name, "currency": "USD", **delta}


@asynccontextmanager
async def opened(location):
    db = Database(location)
    try:
        yield db
    finally:
        await db.close()


@pytest.fixture
async def db(store_location):
    async with opened(store_location) as db:
        yield db


async def test_a_guard_rolls_the_whole_transaction_back(db):
    with pytest.raises(NoRow, match="apply_budget_delta"):
        await db.write(budget("q4"), hold("q4", 101))
    assert await db.read("read_budget", name="q4") == []


async def test_text_stays_text(db):
    name = "q4'; DROP TABLE holdback_budgets; -- @name é"
    [row] = await db.write(budget(name, 2**53 - 1), ("read_budget", {"name": name}))
    assert (row["name"], row["amount"]) == (name, 2**53 - 1)


async def test_a_cancelled_write_is_all_or_nothing(db):
    await db.write(budget("a", 10**6), budget("b", 10**6))
    for turns in range(60):
        write = asyncio.create_task(db.write(hold("a", 1), *[hold("a", 0)] * 5, hold("b", 1)))
        await asyncio.sleep(turns / 20_000)
        write.cancel()
        await asyncio.wait([write])
    await db.write(hold("a", 1), hold("b", 1))
    a, b = [await db.read_one("read_budget", name=name) for name in "ab"]
    assert a["held"] == b["held"] > 0


async def test_many_openers_race_to_create_the_schema(store_location):
    dbs = [Database(store_location) for _ in range(6)]
    await asyncio.gather(*(db.write(budget(str(n))) for n, db in enumerate(dbs)))
    assert await dbs[0].read_one("read_budget", name="5")
    for db in dbs:
        await db.close()


async def test_a_newer_schema_is_refused(db, store_location):
    await db.write(budget("q4"))
    await db.store.write([Statement("", "UPDATE holdback_meta SET value = '99'", {}, True)])
    async with opened(store_location) as newer:
        with pytest.raises(holdback.CorruptState, match=r"version 99.*upgrade"):
            await newer.read("read_budget", name="q4")


async def test_a_locked_file_blocks_neither_the_loop_nor_readers(tmp_path):
    path = tmp_path / "holds.db"
    async with opened(path) as db, opened(path) as reader:
        await db.write(budget("q4"))
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            write = asyncio.create_task(db.write(hold("q4", 1)))
            assert await db.read("load_delegation", id="d-1") == []
            assert (await reader.read_one("read_budget", name="q4"))["held"] == 0
            assert not write.done()
        await write
        assert (await db.read_one("read_budget", name="q4"))["held"] == 1


async def test_sqlite_commits_are_durable(tmp_path):
    async with opened(tmp_path / "holds.db") as db:
        asked = [Statement("", f"PRAGMA {p}", {}, False) for p in ("journal_mode", "synchronous")]
        assert [rows[0][0] for rows in await db.store.write(asked)] == ["wal", 2]


@pytest.mark.parametrize(
    ("location", "why"),
    [
        (":memory:", "outlive"),
        ("mysql://user:password@db/holds", "not mysql://$"),
        ("{tmp}/missing/holds.db", "cannot open"),
        ("{tmp}/notes.txt", "not a SQLite database"),
    ],
)
async def test_a_bad_location_says_why(tmp_path, location, why):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    with pytest.raises(holdback.InvalidInput, match=why):
        await Database(location.format(tmp=tmp_path)).read("read_budget", name="q4")
