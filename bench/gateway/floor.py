"""The least that a guarded call's two commits can cost: its own rows, written by bare SQLite.

Triggers record each row that a gateway changes. The changes are then made again, in order, on a
copy of the store as it was, with nothing read and nothing decided.
"""

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from bench.gateway import servers
from bench.measure import Contender, timed

_Row: TypeAlias = dict[str, Any]
_Commit: TypeAlias = list[tuple[str, list[Any]]]


@contextlib.contextmanager
def two_commits(
    directory: Path, shop: servers.Server, calls: int, make_calls: Callable[[str], object]
) -> Iterator[Contender]:
    """`make_calls` makes that many guarded calls at a URL, one at a time."""
    directory.mkdir()
    store, copy = directory / "holds.db", directory / "copy.db"
    with servers.gateway(directory, shop) as gateway:
        with _connect(store) as source, _connect(copy) as target:
            source.backup(target)
            keys = _record_changes(source)
        make_calls(gateway.url)
    with _connect(store) as source:
        commits = _commits(source, keys)
    if len(commits) != 2 * calls:
        raise AssertionError(f"{calls} guarded calls were saved {len(commits)} times")

    pending = iter(commits)
    with _connect(copy) as bare:
        # As the gateway has them.
        bare.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = FULL;
            PRAGMA cache_size = -4000;
            PRAGMA wal_autocheckpoint = 4000;
        """)
        yield timed(lambda: _commit(bare, next(pending)) and _commit(bare, next(pending)))


def _connect(path: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(path, isolation_level=None))


def _record_changes(store: sqlite3.Connection) -> dict[str, list[str]]:
    """Gives the columns of each table's key."""
    tables = store.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
    store.execute("CREATE TABLE changes (name, old, new)")
    keys = {}
    for (table,) in tables:
        columns = store.execute("SELECT name, pk FROM pragma_table_info(?)", [table]).fetchall()
        keys[table] = [name for name, is_key in columns if is_key]
        old, new = (
            "json_object(" + ", ".join(f"'{name}', {row}.{name}" for name, _ in columns) + ")"
            for row in ("OLD", "NEW")
        )
        events = {"INSERT": f"'{{}}', {new}", "UPDATE": f"{old}, {new}", "DELETE": f"{old}, '{{}}'"}
        for event, rows in events.items():
            store.execute(f"""
                CREATE TRIGGER {table}_{event} AFTER {event} ON {table}
                BEGIN INSERT INTO changes VALUES ('{table}', {rows}); END
            """)
    return keys


def _commits(store: sqlite3.Connection, keys: dict[str, list[str]]) -> list[_Commit]:
    commits: list[_Commit] = []
    for table, old, new in store.execute("SELECT * FROM changes ORDER BY rowid"):
        # Every save writes the hold's own row first.
        if table == "holdback_delegations":
            commits.append([])
        commits[-1].append(_statement(table, keys[table], json.loads(old), json.loads(new)))
    return commits


def _statement(table: str, key: list[str], old: _Row, new: _Row) -> tuple[str, list[Any]]:
    if not old:
        return f"INSERT INTO {table} VALUES ({', '.join('?' * len(new))})", list(new.values())
    where, found = " AND ".join(f"{name} = ?" for name in key), [old[name] for name in key]
    if not new:
        return f"DELETE FROM {table} WHERE {where}", found
    changed = {name: value for name, value in new.items() if value != old[name]}
    sets = ", ".join(f"{name} = ?" for name in changed)
    return f"UPDATE {table} SET {sets} WHERE {where}", [*changed.values(), *found]


def _commit(store: sqlite3.Connection, statements: _Commit) -> bool:
    before = store.total_changes
    store.execute("BEGIN IMMEDIATE")
    for sql, parameters in statements:
        store.execute(sql, parameters)
    store.execute("COMMIT")
    return store.total_changes - before == len(statements)
