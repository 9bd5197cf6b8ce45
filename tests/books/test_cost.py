"""A page costs the same in a large store as in a small one, by the database's own count of work."""

import contextlib
import json
import sqlite3
from typing import Any

import asyncpg
import pytest
from company import NEW_YEAR, PROVIDER, Company, sql

from holdback.core import engine

SMALL, LARGE = 1_000, 10_000
LISTS: list[dict[str, Any]] = [
    {},
    {"all": True},
    {"obligations": ["closed"]},
    {"obligations": ["escalated"]},
    {"needs_person": True},
    {"disputed": True},
    {"supplier": PROVIDER},
    {"needs_person": True, "supplier": PROVIDER, "since": 0},
    {"budget": "ops"},
    {"label": "po=7"},
    {"all": True, "supplier": PROVIDER},
    {"all": True, "supplier": "https://rare.example"},
    {"all": True, "budget": "ops"},
    {"all": True, "budget": "company", "actor": "ana"},
    {"all": True, "label": "po=7"},
    {"all": True, "since": NEW_YEAR - 2500, "until": NEW_YEAR - 2200},
    {"reference": "ref-paid"},
    {"search": "req-1"},
]
JOURNALS: list[dict[str, Any]] = [
    {},
    {"budget": "company"},
    {"budget": "ops", "period": "2026-12"},
    {"label": "po=7"},
    {"delegation": "paid"},
    {"since": NEW_YEAR - 2500, "until": NEW_YEAR - 2200},
]
COMMANDS = [
    {name: {"query": query, "newest_first": newest_first}}
    for name, queries in [("list", LISTS), ("journal", JOURNALS)]
    for query in queries
    for newest_first in (False, True)
] + [{"list": {"query": {"needs_person": True}, "largest_first": True}}]


async def grow(store: str, start: int, end: int, held_every: int) -> None:
    """Copies `held` and `paid`, with their entries, each earlier than the last."""
    numbers = f"""WITH RECURSIVE n(i) AS (
        SELECT {start} UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {end})"""
    model = f"CASE i % {held_every} WHEN 0 THEN 'held' ELSE 'paid' END"
    when = f"{NEW_YEAR - 2000} - i"
    for table, key, time, tags in [
        ("delegations", "id", "opened_at", "delegation_tags"),
        ("journal", "delegation", "at", "journal_tags"),
    ]:
        changed = {"id": "id || '#' || i", key: f"{key} || '#' || i", time: when}
        changed |= {name: f"{name} || i" for name in ("business_key", "order_key")}
        columns = await columns_of(store, f"holdback_{table}")
        values = ", ".join(changed.get(name, name) for name in columns)
        copies = f"FROM n JOIN holdback_{table} ON {key} = {model}"
        await sql(store, f"{numbers} INSERT INTO holdback_{table} SELECT {values} {copies}")
        await sql(
            store,
            f"""{numbers} INSERT INTO holdback_{tags} SELECT tag, {when}, id || '#' || i {copies}
                JOIN holdback_{tags} USING ({time}, id) WHERE tag NOT LIKE 'reference:%'""",
        )
    if store.startswith("postgresql://"):
        # As autovacuum would. Nothing analyzes a SQLite file.
        await sql(store, "VACUUM ANALYZE")


async def columns_of(store: str, table: str) -> list[str]:
    query = f"SELECT name FROM pragma_table_info('{table}')"
    if store.startswith("postgresql://"):
        query = f"""SELECT column_name FROM information_schema.columns
            WHERE table_name = '{table}' ORDER BY ordinal_position"""
    return [name for (name,) in await sql(store, query)]


class Meter:
    """Counts SQLite's instructions, or the rows that PostgreSQL's scans looked at."""

    def __init__(self, db: Any) -> None:
        self.db, self.work = db, 0
        self.kind = "sqlite" if isinstance(db, sqlite3.Connection) else "postgres"
        if self.kind == "sqlite":
            db.row_factory = sqlite3.Row
            db.set_progress_handler(self.count, 1)

    def count(self) -> int:
        self.work += 1
        return 0

    def add_plan(self, node: dict[str, Any]) -> None:
        seen = [value for name, value in node.items() if name.startswith("Rows Removed")]
        self.work += (node["Actual Rows"] + sum(seen)) * node["Actual Loops"]
        for child in node.get("Plans", []):
            self.add_plan(child)

    async def fetch(self, text: str, parameters: list[Any]) -> list[dict[str, Any]]:
        if self.kind == "sqlite":
            return [dict(row) for row in self.db.execute(text, parameters)]
        plan = await self.db.fetchval(f"EXPLAIN (ANALYZE, FORMAT JSON) {text}", *parameters)
        self.add_plan(json.loads(plan)[0]["Plan"])
        return [dict(row) for row in await self.db.fetch(text, *parameters)]

    async def run(self, command: dict[str, Any]) -> dict[str, Any]:
        input: dict[str, Any] = {"command": {"operator": command}, "rows": {}}
        while True:
            config = {"store": {"kind": self.kind}}
            step = engine.run({"config": config, "input": input | {"now": NEW_YEAR + 1000}})
            for read in step.get("reads", []):
                rows = await self.fetch(read["sql"]["sql"], read["sql"]["parameters"])
                input["rows"][read["id"]] = rows
            if "next" in step:
                input = {"next": step["next"], "rows": {}}
            elif "reads" not in step:
                return dict(step["reply"])

    async def two_pages(self, command: dict[str, Any]) -> int:
        [(name, arguments)], after, self.work = command.items(), None, 0
        for _ in range(2):
            page = await self.run({name: arguments | {"after": after, "page_size": 10}})
            after = page["after"]
        return self.work


async def costs(store: str) -> list[int]:
    async with contextlib.AsyncExitStack() as stack:
        if store.startswith("postgresql://"):
            stack.push_async_callback((db := await asyncpg.connect(store)).close)
        else:
            stack.callback((db := sqlite3.connect(store)).close)
        meter = Meter(db)
        return [await meter.two_pages(command) for command in COMMANDS]


@pytest.mark.parametrize("held_every", [2, LARGE], ids=["half held", "nearly all closed"])
async def test_a_page_costs_no_more_in_a_large_store(store: str, held_every: int) -> None:
    async with Company(store) as company:
        await company.trade()
    await grow(store, 0, SMALL, held_every)
    small = await costs(store)
    await grow(store, SMALL, LARGE, held_every)
    dearer = [
        (command, before, after)
        for command, before, after in zip(COMMANDS, small, await costs(store), strict=True)
        if after > 1.5 * before + 20
    ]
    assert not dearer, "\n".join(map(str, dearer))
