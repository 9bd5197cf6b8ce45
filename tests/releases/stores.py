"""A store of either dialect, as a test reaches it behind Holdback's back."""

import asyncio
import contextlib
import json
import sqlite3
import subprocess
import sys
from pathlib import Path

import asyncpg
from reading import rows


def command(store, *arguments):
    program = [Path(sys.executable).with_name("holdback"), "--json", "--store", store]
    ran = subprocess.run([*program, *arguments], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return json.loads(ran.stdout)


def journal(store):
    program = [Path(sys.executable).with_name("holdback"), "--store", store]
    lines = subprocess.check_output([*program, "export", "--json"], text=True)
    return [json.loads(line) for line in lines.splitlines()]


def snapshot(source, file):
    """All of a SQLite store, with what is still in its write-ahead log, as one compact file."""
    query(source, f"VACUUM INTO '{file}'")


def is_postgres(store):
    return str(store).startswith("postgresql://")


@contextlib.contextmanager
def connected(store):
    """Gives a function that runs one statement, and gives its rows."""
    if not is_postgres(store):
        with contextlib.closing(sqlite3.connect(store, isolation_level=None, timeout=60)) as db:
            yield lambda statement: db.execute(statement).fetchall()
        return
    with asyncio.Runner() as runner:
        db = runner.run(asyncpg.connect(store))
        try:
            yield lambda statement: list(map(tuple, runner.run(db.fetch(statement))))
        finally:
            runner.run(db.close())


def query(store, statement):
    with connected(store) as run:
        return run(statement)


def schema(store):
    """Each table's columns, and each index's, whatever statements made them."""
    if is_postgres(store):
        columns = """SELECT table_name, column_name, data_type, is_nullable
            FROM information_schema.columns WHERE table_schema = 'public'"""
        indexes = """SELECT tablename, substring(indexdef FROM 'UNIQUE'),
            split_part(indexdef, 'USING', 2) FROM pg_indexes WHERE schemaname = 'public'"""
    else:
        columns = """SELECT t.name, c.name, c.type, c."notnull", c.pk
            FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"""
        indexes = """SELECT t.name, i."unique", i.partial, c.seqno, c.name
            FROM sqlite_master t, pragma_index_list(t.name) i, pragma_index_info(i.name) c"""
    return set(query(store, columns)) | set(query(store, indexes))


def contents(store):
    tables = {entry[0] for entry in schema(store)}
    return {table: sorted(query(store, f"SELECT * FROM {table}"), key=repr) for table in tables}


async def load_into_postgres(url, file):
    """The dialects' schemas differ by two words, so this is what that release made there."""
    db = await asyncpg.connect(url)
    for kind, name, sql in rows(file, "SELECT type, name, sql FROM sqlite_master WHERE sql <> ''"):
        await db.execute(sql.removesuffix(" WITHOUT ROWID"))
        if kind == "table":
            await db.copy_records_to_table(name, records=rows(file, f"SELECT * FROM {name}"))
    await db.close()
