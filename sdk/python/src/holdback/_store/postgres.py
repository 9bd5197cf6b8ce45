"""The store for many machines: PostgreSQL, through asyncpg."""

from __future__ import annotations

import asyncio
import functools
import re
from collections.abc import Sequence
from typing import Any

import asyncpg

from holdback.store import Dialect, NoRow, Row, Statement

_PARAMETER = re.compile(r"@(\w+)")
_CONNECTIONS = 8
_TIMEOUT_SECONDS = 60


class PostgresStore:
    dialect: Dialect = "postgres"

    def __init__(self, url: str) -> None:
        self._url = url
        self._pool: asyncpg.Pool[asyncpg.Record] | None = None

    async def read(self, statement: Statement, /) -> Sequence[Row]:
        return await (await self._open()).fetch(*_bind(statement))

    async def write(self, statements: Sequence[Statement], /) -> Sequence[Sequence[Row]]:
        async with (await self._open()).acquire() as connection:
            if len(statements) == 1:
                return [await _run(connection, statements[0])]
            async with connection.transaction(isolation="read_committed"):
                return [await _run(connection, statement) for statement in statements]

    async def close(self) -> None:
        pool, self._pool = self._pool, None
        if pool:
            await asyncio.wait_for(pool.close(), _TIMEOUT_SECONDS)

    async def _open(self) -> asyncpg.Pool[asyncpg.Record]:
        if self._pool is None:
            # An empty pool connects to nothing yet, so no other coroutine runs in between.
            self._pool = await asyncpg.create_pool(
                self._url,
                min_size=0,
                max_size=_CONNECTIONS,
                command_timeout=_TIMEOUT_SECONDS,
                reset=_keep_session,
            )
        return self._pool


async def _keep_session(connection: object) -> None:
    """No statement changes the session, so the pool is spared its round trip to reset it."""


async def _run(
    connection: asyncpg.pool.PoolConnectionProxy[asyncpg.Record], statement: Statement
) -> Sequence[Row]:
    rows: Sequence[Row] = []
    if statement.guard and "RETURNING" not in statement.sql:
        changed = not (await connection.execute(*_bind(statement))).endswith(" 0")
    else:
        rows = await connection.fetch(*_bind(statement))
        changed = bool(rows)
    if statement.guard and not changed:
        raise NoRow(statement.name)
    return rows


def _bind(statement: Statement) -> tuple[str, *tuple[Any, ...]]:
    sql, names = _numbered(statement.sql)
    return sql, *(statement.parameters[name] for name in names)


@functools.cache
def _numbered(sql: str) -> tuple[str, list[str]]:
    names = list(dict.fromkeys(_PARAMETER.findall(sql)))
    return _PARAMETER.sub(lambda found: f"${names.index(found[1]) + 1}", sql), names
