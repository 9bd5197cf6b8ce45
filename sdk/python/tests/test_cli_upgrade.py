"""The command on a store that release 0.1 wrote, on both databases."""

import contextlib
import shutil
import sqlite3
import sys

import asyncpg
import pytest
from cli_support import ROOT, Side

SAMPLES = ROOT / "tests/releases/format-1"
PRESENT = ("present", "waiting", SAMPLES / "ruling.jws", "--json")
READING = [
    ("list", "--all"),
    ("list", "--search", "waiting"),
    ("show", "waiting"),
    ("verify",),
    ("budget",),
    ("effects", "--all"),
    ("purge", "--older-than", "1s", "--dry-run"),
]


@pytest.fixture
async def old(store_location, tmp_path):
    is_file = "://" not in store_location
    copy = shutil.copy(SAMPLES / "store.db", store_location if is_file else tmp_path / "copy.db")
    if not is_file:
        # That release's schema is the same text in both dialects.
        target = await asyncpg.connect(store_location)
        with contextlib.closing(sqlite3.connect(copy)) as source:
            schema = "SELECT type, name, sql FROM sqlite_master WHERE sql <> ''"
            for kind, name, sql in source.execute(schema).fetchall():
                await target.execute(sql)
                if kind == "table":
                    rows = source.execute(f"SELECT * FROM {name}").fetchall()
                    await target.copy_records_to_table(name, records=rows)
        await target.close()
    return Side(store_location)


async def migrates(store):
    return (await store.run("migrate", "--json")).json["migrated"]


async def test_looking_leaves_it_as_it_is_and_sees_what_a_migration_would(old, tmp_path):
    before = [await old.run(*args, "--json") for args in READING]
    assert [(ran.code, ran.err) for ran in before] == [(0, "")] * len(READING)
    assert all(ran.json for ran in before)
    assert (await old.run("list")).code == 0
    assert (await old.run("report", "-o", tmp_path / "page.html")).code == 0
    assert (await old.run("new-ledger-id")).code == 2

    assert [await migrates(old), await migrates(old)] == [True, False]
    for args, earlier in zip(READING, before, strict=True):
        assert timeless((await old.run(*args, "--json")).json) == timeless(earlier.json), args


def timeless(value):
    """Overdue work is due now, whenever that is, and the journal opens when it is migrated."""
    if isinstance(value, dict):
        value = value | {"at": None} if value.get("event") == "opening" else value
        return {name: timeless(it) for name, it in value.items() if name != "next_action_at"}
    return list(map(timeless, value)) if isinstance(value, list) else value


async def test_a_script_that_writes_migrates_it_and_says_so(old):
    ran = await old.run(*PRESENT)
    assert (ran.code, ran.json["reason"]) == (0, "ruled_undone")
    assert "was migrated" in ran.err
    assert (await old.run("verify")).code == 0


async def test_a_person_at_a_terminal_has_to_ask_for_that(old, monkeypatch):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    ran = await old.run(*PRESENT)
    assert ran.code == 1
    assert "holdback migrate" in ran.err
    assert await migrates(old)
    assert (await old.run(*PRESENT)).code == 0
