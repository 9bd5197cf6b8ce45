"""Where the engine's reads and writes go. The engine writes all of the SQL."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from holdback._errors import InvalidInput
from holdback._store.own import OwnKeyValueStore, OwnSqlStore
from holdback._store.sqlite import SqliteStore
from holdback.store import KeyValueStore, Store

StoreLike: TypeAlias = str | os.PathLike[str] | Store | KeyValueStore


class Backend(Protocol):
    """A store, in the engine's terms. It connects on first use, and again after `close`."""

    @property
    def config(self) -> Mapping[str, Any]:
        """The engine's `store` configuration."""

    @property
    def reads_side_by_side(self) -> bool:
        """Whether a step's reads are worth a task each."""

    async def read(self, read: Mapping[str, Any], /) -> Iterable[Mapping[str, Any]]:
        """The rows of one of a step's `reads`."""

    async def commit(self, writes: Mapping[str, Any], /) -> bool:
        """Commits a step's `writes`. False is a conflict, after which nothing has changed."""

    async def close(self) -> None: ...


def backend_of(store: StoreLike, *, patient: bool = False) -> Backend:
    """With `patient`, a query may take as long as one over the whole store does."""
    if isinstance(store, str | os.PathLike):
        return _built_in(os.fspath(store), patient)
    own: Any = store
    if _has(own, ["dialect", "read", "write"]):
        return OwnSqlStore(own)
    if _has(own, ["get", "scan", "commit"]):
        return OwnKeyValueStore(own)
    raise InvalidInput(
        "a store is a file's path, a postgresql:// URL, or a Store or KeyValueStore of "
        f"holdback.store, not {type(store).__name__}"
    )


def _has(store: object, members: Sequence[str]) -> bool:
    return all(hasattr(store, member) for member in members)


def _built_in(location: str, patient: bool) -> Backend:
    url = re.match(r"\s*([A-Za-z][\w+.-]+)://", location)
    if url is None:
        return SqliteStore(location)
    if url[1] not in ("postgres", "postgresql"):
        raise InvalidInput(f"a store is a file's path or a postgresql:// URL, not {url[1]}://")
    try:
        from holdback._store.postgres import PostgresStore
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "a PostgreSQL store needs the extra holdback[postgres]"
        ) from error
    return PostgresStore(location.strip(), patient=patient)
