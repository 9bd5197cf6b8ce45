"""The default store: one SQLite file, in WAL mode, with every commit synced."""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from holdback._errors import InvalidInput
from holdback._store.lane import Lane
from holdback.store import Dialect, NoRow, Row, Statement

_T = TypeVar("_T")

_BUSY_SECONDS = 30.0
_CAUSES = {
    sqlite3.SQLITE_BUSY: "it stays locked by another process",
    sqlite3.SQLITE_FULL: "the disk may be full",
    sqlite3.SQLITE_IOERR: "the disk may be full, over quota or failing",
}
# One row by its key. That takes less time than handing it to a thread would.
_LOOKUPS = frozenset(
    {
        "is_fenced",
        "load_delegation",
        "load_delegation_by_key",
        "load_effect",
        "load_ledger",
        "load_payload",
    }
)


class SqliteStore:
    """A whole transaction is one call on the writer's thread, so no cancellation can split it."""

    dialect: Dialect = "sqlite"

    def __init__(self, path: str) -> None:
        if path.strip() in ("", ":memory:"):
            raise InvalidInput("a store needs a file's path: its state has to outlive the process")
        self._path = os.path.abspath(os.path.expanduser(path))
        self._writer = _Thread(self._path)
        self._reader = _Thread(self._path)
        self._lookups: sqlite3.Connection | None = None
        self._looking = threading.Lock()

    async def read(self, statement: Statement, /) -> Sequence[Row]:
        if statement.name in _LOOKUPS:
            try:
                with self._looking:
                    self._lookups = self._lookups or _connect(self._path, wait=0)
                    return _query(self._lookups, statement)
            except sqlite3.OperationalError as error:
                if not _is_busy(error):
                    raise
        return await self._reader.run(lambda connection: _query(connection, statement))

    async def write(self, statements: Sequence[Statement], /) -> Sequence[Sequence[Row]]:
        return await self._writer.run(lambda connection: _transact(connection, statements))

    async def close(self) -> None:
        with self._looking:
            if self._lookups:
                self._lookups.close()
            self._lookups = None
        await self._reader.close()
        await self._writer.close()


class _Thread:
    """A connection, and the one thread that may wait on it."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None
        self._lane = Lane("holdback-sqlite")

    def run(self, work: Callable[[sqlite3.Connection], _T]) -> asyncio.Future[_T]:
        return self._lane.run(lambda: self._run(work))

    async def close(self) -> None:
        await self._lane.run(self._close)

    def _run(self, work: Callable[[sqlite3.Connection], _T]) -> _T:
        try:
            self._connection = self._connection or _connect_durably(self._path)
            return work(self._connection)
        except sqlite3.OperationalError as error:
            # Still the driver's error: a HoldbackError would promise that nothing was committed.
            if cause := _CAUSES.get(error.sqlite_errorcode & 0xFF):
                error.args = (f"cannot use the store {self._path}: {cause} ({error})",)
            raise

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _connect(path: str, wait: float) -> sqlite3.Connection:
    try:
        connection = sqlite3.connect(
            path, timeout=wait, isolation_level=None, check_same_thread=False
        )
    except sqlite3.OperationalError as error:
        raise InvalidInput(f"cannot open the store {path}: {error}") from error
    connection.row_factory = sqlite3.Row
    # By default, one damaged byte in one row would fail the whole query.
    connection.text_factory = lambda text: text.decode(errors="replace")
    return connection


def _connect_durably(path: str) -> sqlite3.Connection:
    connection = _connect(path, _BUSY_SECONDS)
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            # In a large store each open delegation is on pages of its own. With 16 MB for the
            # cache and for the log, a page is read and checkpointed less often.
            connection.execute("PRAGMA cache_size = -16000")
            connection.execute("PRAGMA wal_autocheckpoint = 4000")
            return connection
        except sqlite3.DatabaseError as error:
            # SQLite does not wait its turn when processes race to switch a new file to WAL.
            if _is_busy(error) and time.monotonic() < give_up:
                time.sleep(0.01)
                continue
            connection.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise InvalidInput(f"{path} is not a SQLite database") from error
            raise


def _is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


def _query(connection: sqlite3.Connection, statement: Statement) -> list[Row]:
    return connection.execute(statement.sql, statement.parameters).fetchall()


def _transact(connection: sqlite3.Connection, statements: Sequence[Statement]) -> list[list[Row]]:
    answers = []
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for name, sql, parameters, guard in statements:
            cursor = connection.execute(sql, parameters)
            answers.append(cursor.fetchall())
            if guard and not (answers[-1] or cursor.rowcount > 0):
                raise NoRow(name)
    return answers
