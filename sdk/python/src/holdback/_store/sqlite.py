"""The default store: one SQLite file, in WAL mode, with every commit synced."""

import asyncio
import contextlib
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from holdback._errors import InvalidInput
from holdback._per_loop import PerLoop
from holdback._store.group_commit import GroupCommit, Outcome, Transaction

_T = TypeVar("_T")

_BUSY_SECONDS = 30.0
_CAUSES = {
    sqlite3.SQLITE_BUSY: "it stays locked by another process",
    sqlite3.SQLITE_FULL: "the disk may be full",
    sqlite3.SQLITE_IOERR: "the disk may be full, over quota or failing",
}


class SqliteStore:
    """Transactions that wait for the disk together share one commit. Each can fail alone."""

    reads_side_by_side = False

    def __init__(self, path: str) -> None:
        if path.strip() in ("", ":memory:"):
            raise InvalidInput("a store needs a file's path: its state has to outlive the process")
        path = os.path.abspath(os.path.expanduser(path))
        self.config = {"kind": "sqlite"}
        self._writer = writer = _Connection(path, _BUSY_SECONDS, writes=True)
        self._reader = _Connection(path, _BUSY_SECONDS)
        self._lookups = _Connection(path, 0)
        self._groups = PerLoop(lambda: GroupCommit(writer.commit))

    async def read(self, read: Mapping[str, Any], /) -> list[dict[str, Any]]:
        statement = read["sql"]
        if statement.get("lookup"):
            try:
                return self._lookups.query(statement)
            except sqlite3.OperationalError as error:
                if not _is_busy(error):
                    raise
        return await self._reader.on_thread(lambda: self._reader.query(statement))

    async def commit(self, writes: Mapping[str, Any], /) -> bool:
        return await self._groups.get().add(writes["sql"])

    async def close(self) -> None:
        self._lookups.close()
        await self._reader.on_thread(self._reader.close)
        await self._writer.on_thread(self._writer.close)


class _Connection:
    """Opens on first use. It has a thread of its own, since a user's code may fill the loop's."""

    def __init__(self, path: str, wait: float, *, writes: bool = False) -> None:
        self._path, self._wait, self._writes = path, wait, writes
        self._open: sqlite3.Connection | None = None
        self.start_afresh()
        with _forking:
            _connections.add(self)

    def start_afresh(self) -> None:
        """A child process has none of its parent's threads, and must not repeat their work."""
        self.lock = threading.RLock()
        self._thread = ThreadPoolExecutor(1, "holdback-sqlite")

    def on_thread(self, work: Callable[[], _T]) -> asyncio.Future[_T]:
        return asyncio.wrap_future(self._thread.submit(work))

    def query(self, statement: Mapping[str, Any]) -> list[dict[str, Any]]:
        with self._using() as connection:
            rows = connection.execute(statement["sql"], statement["parameters"])
            return [dict(row) for row in rows]

    def commit(self, transactions: list[Transaction]) -> asyncio.Future[list[Outcome]]:
        def commit() -> list[Outcome]:
            with self._using() as connection, connection:
                return _run_group(connection, transactions)

        return self.on_thread(commit)

    def close(self) -> None:
        with self.lock:
            if self._open:
                self._open.close()
            self._open = None

    @contextlib.contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        try:
            with self.lock:
                self._open = self._open or _connect(self._path, self._wait, self._writes)
                yield self._open
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise InvalidInput(f"{self._path} is not a SQLite database") from error
            # Still the driver's error: a HoldbackError would promise that nothing was committed.
            if cause := _CAUSES.get(code):
                error.args = (f"cannot use the store {self._path}: {cause} ({error})",)
            raise


def _run_group(connection: sqlite3.Connection, transactions: list[Transaction]) -> list[Outcome]:
    connection.execute("BEGIN IMMEDIATE")
    # Savepoints copy each page that changes, so they are taken only if a transaction has failed.
    try:
        if all(_run(connection, statements) for statements in transactions):
            return [True] * len(transactions)
    except sqlite3.OperationalError:
        raise
    except sqlite3.Error:
        pass
    connection.rollback()
    connection.execute("BEGIN IMMEDIATE")
    return [_attempt(connection, statements) for statements in transactions]


def _run(connection: sqlite3.Connection, statements: Transaction) -> bool:
    """Stops, and gives False, at a guard that changes no row."""
    for statement in statements:
        changed = connection.execute(statement["sql"], statement["parameters"]).rowcount
        if statement["guard"] and changed < 1:
            return False
    return True


def _attempt(connection: sqlite3.Connection, statements: Transaction) -> Outcome:
    """Runs one transaction of a shared commit. Its conflict or error leaves the others alone."""
    connection.execute("SAVEPOINT step")
    outcome: Outcome
    try:
        outcome = _run(connection, statements)
    except sqlite3.Error as error:
        # A full disk, for one, rolls back the others too.
        if not connection.in_transaction or isinstance(error, sqlite3.OperationalError):
            raise
        outcome = error
    if outcome is not True:
        connection.execute("ROLLBACK TO step")
    connection.execute("RELEASE step")
    return outcome


def _connect(path: str, wait: float, writes: bool) -> sqlite3.Connection:
    try:
        with _creating:
            # It holds requests and results. SQLite gives its other files the same mode.
            if not os.path.exists(path):
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(path, wait, isolation_level=None, check_same_thread=False)
    except (OSError, sqlite3.OperationalError) as error:
        why = getattr(error, "strerror", error)
        raise InvalidInput(f"cannot open the store {path}: {why}") from error
    connection.row_factory = sqlite3.Row
    # By default, one damaged byte in one row would fail the whole query.
    connection.text_factory = lambda text: text.decode(errors="replace")
    try:
        # Only a writer does this, so a look at someone else's database leaves it as it was.
        if writes:
            _make_durable(connection)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _make_durable(connection: sqlite3.Connection) -> None:
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # SQLite does not wait its turn when processes race to switch a new file to WAL.
            if not _is_busy(error) or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = FULL")
    # In a large store each open delegation is on pages of its own. With 16 MB for the cache and
    # for the log, a page is read and checkpointed less often.
    connection.execute("PRAGMA cache_size = -16000")
    connection.execute("PRAGMA wal_autocheckpoint = 4000")


def _is_busy(error: sqlite3.Error) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


# Closing any descriptor of a file drops the process's locks on it, so no connection may open the
# file while it is being created.
_creating = threading.Lock()

# A child inherits SQLite's memory of which locks it holds, but not the locks, and would write to a
# log that its parent is free to delete. So no connection is open while the process forks.
_connections = weakref.WeakSet[_Connection]()
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    for connection in list(_connections):
        connection.lock.acquire()
        connection.close()


def _after_fork(restore: Callable[[_Connection], None]) -> None:
    for connection in list(_connections):
        restore(connection)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _after_fork(lambda connection: connection.lock.release()),
        after_in_child=lambda: _after_fork(_Connection.start_afresh),
    )
