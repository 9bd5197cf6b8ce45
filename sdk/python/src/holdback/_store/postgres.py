"""The store for many machines: PostgreSQL, through asyncpg."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any
from urllib.parse import unquote

import asyncpg

from holdback._errors import InvalidInput
from holdback._per_loop import PerLoop
from holdback._telemetry import log

_CONNECTIONS = 8
_TIMEOUT_SECONDS = 15.0
# For a migration, and for an operator's query over the whole store.
_PATIENT_SECONDS = 3600.0

# libpq reads these itself. asyncpg would send them to the server, which refuses the connection.
_UNENFORCED = {"channel_binding", "gssencmode", "require_auth", "requirepeer", "sslcertmode"}
_LIBPQ_ONLY = _UNENFORCED | {
    "connect_timeout",
    "fallback_application_name",
    "gssdelegation",
    "keepalives",
    "keepalives_count",
    "keepalives_idle",
    "keepalives_interval",
    "load_balance_hosts",
    "sslcompression",
    "sslsni",
    "tcp_user_timeout",
}


class PostgresStore:
    reads_side_by_side = True

    def __init__(self, url: str, *, patient: bool = False) -> None:
        self.config = {"kind": "postgres"}
        self._url, self._options = _for_asyncpg(url)
        self._timeout = _PATIENT_SECONDS if patient else _TIMEOUT_SECONDS
        self._pools = PerLoop(lambda: asyncio.ensure_future(self._new_pool()))

    async def read(self, read: Mapping[str, Any], /) -> list[dict[str, Any]]:
        statement = read["sql"]
        async with self._connection(self._timeout) as connection:
            rows = await connection.fetch(statement["sql"], *statement["parameters"])
        return [dict(row) for row in rows]

    async def commit(self, writes: Mapping[str, Any], /) -> bool:
        migrates = any(statement["name"].startswith("schema_") for statement in writes["sql"])
        async with self._connection(_PATIENT_SECONDS if migrates else self._timeout) as connection:
            await connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
            for statement in writes["sql"]:
                status = await connection.execute(statement["sql"], *statement["parameters"])
                if statement["guard"] and status.endswith(" 0"):
                    await connection.execute("ROLLBACK")
                    return False
            await connection.execute("COMMIT")
        return True

    async def close(self) -> None:
        if opening := self._pools.pop():
            # When it is cut short, the pool drops its connections without a word.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for((await opening).close(), _TIMEOUT_SECONDS)

    @contextlib.asynccontextmanager
    async def _connection(
        self, timeout: float
    ) -> AsyncIterator[asyncpg.pool.PoolConnectionProxy[asyncpg.Record]]:
        pool = await asyncio.shield(self._pools.get())
        async with pool.acquire() as connection:
            try:
                async with asyncio.timeout(timeout):
                    yield connection
            except BaseException as error:
                # Asking the server to cancel or roll back would wait on the same silence.
                with contextlib.suppress(asyncpg.InterfaceError):  # It has closed already.
                    connection.terminate()
                if not isinstance(error, TimeoutError):
                    raise
                # After a failover, or when a firewall forgets them, the others are silent too.
                await pool.expire_connections()
                # Not a TimeoutError, which a caller of `result` would take for its own.
                raise ConnectionError(f"PostgreSQL did not answer in {timeout:g} s") from None

    async def _new_pool(self) -> asyncpg.Pool[asyncpg.Record]:
        return await asyncpg.create_pool(
            min_size=0, max_size=_CONNECTIONS, connect=self._connect, reset=_keep_session
        )

    async def _connect(self, *_: Any, **__: Any) -> asyncpg.Connection[asyncpg.Record]:
        options = dict(self._options)
        connection: asyncpg.Connection[asyncpg.Record] = await asyncpg.connect(self._url, **options)
        if "statement_cache_size" in options:
            return connection
        # A pooler makes up the process id that it greets with. Behind one, each transaction may get
        # another server process, which lacks the statements that were prepared on the last.
        same_process = f"SELECT WHERE pg_backend_pid() = {connection.get_server_pid():d}"
        try:
            if await connection.execute(same_process, timeout=options["timeout"]) == "SELECT 1":
                return connection
        except BaseException:
            connection.terminate()
            raise
        connection.terminate()
        self._options["statement_cache_size"] = 0
        return await self._connect()


async def _keep_session(connection: object) -> None:
    """No statement changes the session, so the pool is spared its round trip to reset it."""


def _for_asyncpg(url: str) -> tuple[str, dict[str, Any]]:
    """A libpq URL as asyncpg takes it, and the arguments that stand for what was taken out."""
    address, _, query = url.partition("?")
    given = {
        name: value for name, _, value in (it.partition("=") for it in query.split("&")) if name
    }
    options: dict[str, Any] = {"timeout": _TIMEOUT_SECONDS}
    try:
        if (seconds := int(unquote(given.get("connect_timeout", "0")))) > 0:
            options["timeout"] = seconds
    except ValueError:
        raise InvalidInput("the store's connect_timeout is not a whole number of seconds") from None
    if given.get("sslrootcert") == "system":
        del given["sslrootcert"]
        options["ssl"] = True
    for name in sorted(given.keys() & _UNENFORCED):
        if given[name] not in ("disable", "allow", "prefer"):
            log.warning("asyncpg cannot enforce %s: sslmode=verify-full checks the server", name)
    kept = "&".join(f"{name}={value}" for name, value in given.items() if name not in _LIBPQ_ONLY)
    return f"{address}?{kept}" if kept else address, options
