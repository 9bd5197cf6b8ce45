"""The built-in stores, in the engine's terms."""

import asyncio
import os
import sqlite3
import stat
from contextlib import closing

import pytest
from stores import query

import holdback
from holdback._store import backend_of

BUYER = "https://buyer.example"


def writes(*statements):
    """Each statement is a guard."""
    return {"sql": [{"name": "", "sql": it, "parameters": [], "guard": True} for it in statements]}


def add(name, amount=1):
    return f"UPDATE totals SET total = total + {amount} WHERE name = '{name}' AND total < 1000"


@pytest.fixture
async def store(store_location):
    await query(store_location, "CREATE TABLE totals (name TEXT PRIMARY KEY, total INTEGER)")
    await query(store_location, "INSERT INTO totals VALUES ('a', 0), ('b', 0), ('full', 1000)")
    store = backend_of(store_location)
    yield store
    await store.close()


@pytest.fixture
def totals(store_location):
    async def read():
        return dict(await query(store_location, "SELECT name, total FROM totals"))

    return read


async def test_a_guard_rolls_the_whole_transaction_back(store, totals):
    assert await store.commit(writes(add("a"), add("full"))) is False
    assert (await totals())["a"] == 0


async def test_an_error_in_a_shared_commit_neither_loses_nor_repeats_the_others(store, totals):
    error = writes(add("a"), "INSERT INTO totals VALUES ('b', 0)")
    commits = map(store.commit, [writes(add("a")), error, writes(add("b"))])
    before, failure, after = await asyncio.gather(*commits, return_exceptions=True)
    assert (before, "unique" in str(failure).lower(), after) == (True, True, True)
    assert await totals() == {"a": 1, "b": 1, "full": 1000}


async def test_transactions_at_once_succeed_and_fail_on_their_own(store, totals):
    good, conflict = writes(add("a"), add("b")), writes(add("a"), add("full"))
    error = writes(add("a"), "INSERT INTO totals VALUES ('b', 0)")
    commits = map(store.commit, [good, conflict, error] * 20)
    outcomes = await asyncio.gather(*commits, return_exceptions=True)
    assert (outcomes[0::3], outcomes[1::3]) == ([True] * 20, [False] * 20)
    assert all("unique" in str(outcome).lower() for outcome in outcomes[2::3])
    assert await totals() == {"a": 20, "b": 20, "full": 1000}


async def test_a_cancelled_write_is_all_or_nothing(store, totals):
    for turns in range(60):
        write = asyncio.create_task(store.commit(writes(add("a"), *[add("a", 0)] * 5, add("b"))))
        await asyncio.sleep(turns / 20_000)
        write.cancel()
        await asyncio.wait([write])
    await store.commit(writes(add("a"), add("b")))
    found = await totals()
    assert found["a"] == found["b"] > 0


async def test_text_stays_text(new_gate, store_location):
    name, gate = "q4'; DROP TABLE holdback_budgets; -- @p1 $1 ? é", new_gate(store_location)
    await gate.set_budget(name, holdback.Money.from_minor_units(2**53 - 1, "USD"))
    budget = await gate.budget(name)
    assert (budget.name, budget.limit.minor_units) == (name, 2**53 - 1)


async def test_many_openers_race_to_create_the_schema(new_gate, store_location):
    gates = [new_gate(store_location) for _ in range(6)]
    await asyncio.gather(*(gate.set_budget(str(n), "1 USD") for n, gate in enumerate(gates)))
    assert (await gates[0].budget("5")).name == "5"


async def test_a_newer_schema_is_refused(new_gate, store_location):
    await new_gate(store_location).set_budget("q4", "1 USD")
    await query(store_location, "UPDATE holdback_meta SET value = '99'")
    with pytest.raises(holdback.CorruptState, match=r"version 99.*upgrade"):
        await new_gate(store_location).budget("q4")


async def test_a_locked_file_blocks_neither_the_loop_nor_readers(new_gate, tmp_path):
    gate, reader = new_gate(), new_gate()
    await gate.set_budget("q4", "1.00 USD")
    with closing(sqlite3.connect(tmp_path / "holds.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        write = asyncio.create_task(gate.set_budget("q4", "2.00 USD"))
        assert (await gate.get("d-1"), await gate.holds()) == (None, [])
        assert str((await reader.budget("q4")).limit) == "1.00 USD"
        assert not write.done()
    await write
    assert str((await reader.budget("q4")).limit) == "2.00 USD"


async def test_sqlite_commits_are_durable(tmp_path):
    await query(tmp_path / "holds.db", "CREATE TABLE seen (mode, synchronous)")
    store = backend_of(tmp_path / "holds.db")
    await store.commit(
        writes("INSERT INTO seen SELECT * FROM pragma_journal_mode, pragma_synchronous")
    )
    await store.close()
    assert await query(tmp_path / "holds.db", "SELECT * FROM seen") == [("wal", 2)]


async def test_only_its_owner_can_read_a_new_store(new_gate, tmp_path):
    before = os.umask(0)
    try:
        await new_gate().set_budget("q4", "1 USD")
    finally:
        os.umask(before)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["holds.db", "holds.db-wal", "holds.db-shm"], 0o600)


async def test_a_file_that_was_shared_on_purpose_keeps_its_mode(new_gate, tmp_path):
    (tmp_path / "holds.db").touch()
    (tmp_path / "holds.db").chmod(0o660)
    await new_gate().set_budget("q4", "1 USD")
    assert stat.S_IMODE((tmp_path / "holds.db").stat().st_mode) == 0o660


@pytest.mark.parametrize(
    ("location", "why"),
    [
        (":memory:", "outlive"),
        ("mysql://user:password@db/holds", "not mysql://$"),
        ("postgresql://127.0.0.1/holds?connect_timeout=soon", "whole number"),
        ("{tmp}/missing/holds.db", "cannot open"),
        ("{tmp}/notes.txt", "not a SQLite database"),
    ],
)
async def test_a_bad_location_says_why(tmp_path, location, why):
    (tmp_path / "notes.txt").write_text("Not a database. " * 20)
    with pytest.raises(holdback.InvalidInput, match=why):
        await holdback.Gate(location.format(tmp=tmp_path), delegator=BUYER).budget("q4")


def test_an_object_that_is_no_store_is_refused():
    with pytest.raises(holdback.InvalidInput, match="KeyValueStore"):
        holdback.Gate({}, delegator=BUYER)
