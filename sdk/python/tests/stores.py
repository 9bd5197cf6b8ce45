"""Stores of a user's own, and a way into the built-in ones."""

import asyncio
import sqlite3
from contextlib import closing

import asyncpg


async def query(location, sql):
    """Runs one statement on a SQLite file or a PostgreSQL database, and gives its rows."""
    if not str(location).startswith("postgres"):
        with closing(sqlite3.connect(location, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()
    connection = await asyncpg.connect(location)
    try:
        return [tuple(row) for row in await connection.fetch(sql)]
    finally:
        await connection.close()


class MemoryStore:
    """A `KeyValueStore`. Each call yields first, as one over a network would."""

    def __init__(self):
        self.entries = {}

    async def get(self, key):
        await asyncio.sleep(0)
        return self.entries.get(key)

    async def scan(self, start, end, limit):
        await asyncio.sleep(0)
        return sorted(it for it in self.entries.items() if start <= it[0] < end)[:limit]

    async def commit(self, expect, set):
        await asyncio.sleep(0)
        if not self.holds(expect):
            return False
        self.write(set)
        return True

    def holds(self, expect):
        return all(self.entries.get(key) == value for key, value in expect.items())

    def write(self, set):
        merged = self.entries | set
        self.entries = {key: value for key, value in merged.items() if value is not None}
