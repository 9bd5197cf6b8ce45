"""The shared SQL, by name, on any store. It serves the gate, the ledger and the command."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from holdback._errors import CorruptState, InvalidInput
from holdback._store import sql
from holdback._store.sqlite import SqliteStore
from holdback.store import Row, Statement, Store

StoreLike: TypeAlias = str | os.PathLike[str] | Store
Write: TypeAlias = tuple[str, Mapping[str, Any]]
"""A statement's name, and its parameters."""


class Database:
    """Opens on first use, and then creates the schema if it is missing."""

    def __init__(self, store: StoreLike) -> None:
        self._close: Callable[[], Awaitable[None]] | None = None
        if isinstance(store, str | os.PathLike):
            store, self._close = _built_in(os.fspath(store))
        self.store = store
        self._queries = sql.queries(store.dialect)
        self._ready = False
        self._preparing = asyncio.Lock()

    async def read(self, name: str, /, **parameters: Any) -> Sequence[Row]:
        if not self._ready:
            await self._prepare()
        return await self.store.read(self._statement(name, parameters))

    async def read_one(self, name: str, /, **parameters: Any) -> Row | None:
        rows = await self.read(name, **parameters)
        return rows[0] if rows else None

    async def write(self, *writes: Write) -> Sequence[Row]:
        """Runs one transaction, and gives its last statement's rows. Raises `NoRow` for a guard."""
        if not self._ready:
            await self._prepare()
        return (await self.store.write(self._statements(*writes)))[-1]

    async def close(self) -> None:
        """Closes the connections that were opened here. A store that was passed in stays open."""
        if self._close:
            await self._close()

    def _statement(self, name: str, parameters: Mapping[str, Any]) -> Statement:
        text, guard = self._queries[name]
        return Statement(name, text, parameters, guard)

    def _statements(self, *writes: Write) -> list[Statement]:
        # SQLite has one writer at a time, and so none of the locks.
        return [
            self._statement(name, parameters)
            for name, parameters in writes
            if name in self._queries or not name.startswith("lock_")
        ]

    async def _prepare(self) -> None:
        async with self._preparing:
            if self._ready:
                return
            version, schema = sql.schema()
            key = {"name": "schema_version", "value": str(version)}
            # Creating takes locks that a reader should not wait for, so look first.
            if not await self.store.read(self._statement("find_schema", {})):
                await self.store.write(
                    self._statements(("lock_schema", {}))
                    + [Statement("schema", text, {}, False) for text in schema]
                    + self._statements(("init_meta", key))
                )
            rows = await self.store.read(self._statement("read_meta", key))
            stored = rows[0]["value"] if rows else ""
            if not stored.isdecimal():
                raise CorruptState("the store does not say which version of the schema it has")
            if int(stored) > version:
                raise CorruptState(
                    f"the store has schema version {stored}, which is newer than this package's "
                    f"{version}: upgrade holdback"
                )
            self._ready = True


def _built_in(location: str) -> tuple[Store, Callable[[], Awaitable[None]]]:
    url = re.match(r"\s*([A-Za-z][\w+.-]+)://", location)
    if url is None:
        sqlite = SqliteStore(location)
        return sqlite, sqlite.close
    if url[1] not in ("postgres", "postgresql"):
        raise InvalidInput(f"a store is a file's path or a postgresql:// URL, not {url[1]}://")
    try:
        from holdback._store.postgres import PostgresStore
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "a PostgreSQL store needs the extra holdback[postgres]"
        ) from error
    postgres = PostgresStore(location.strip())
    return postgres, postgres.close
