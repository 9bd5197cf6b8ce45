"""Two ways to bring a store of your own. `Gate` and `Ledger` take either.

A `Store` runs the SQL that Holdback gives it, on SQLite or PostgreSQL. A `KeyValueStore` is for
anything else. Neither knows the schema, so both keep working when a later version changes it.
`holdback.testing.check_store` tests a `KeyValueStore`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

__all__ = ["Dialect", "KeyValueStore", "NoRow", "Row", "Statement", "Store"]

Dialect: TypeAlias = Literal["sqlite", "postgres"]


class Row(Protocol):
    """One row of an answer, by column name. A dict will do."""

    def __getitem__(self, column: str, /) -> Any: ...


class Statement(NamedTuple):
    name: str
    sql: str
    """One statement in the store's dialect, in which `@name` is a parameter."""
    parameters: Mapping[str, str | int | None]
    """It may hold more names than the statement uses."""
    guard: bool
    """If it changes no row, the transaction must be rolled back."""


class NoRow(Exception):
    """A guard changed no row, and the transaction was rolled back."""

    def __init__(self, statement: str) -> None:
        super().__init__(statement)
        self.statement = statement
        """The guard's name."""


class Store(Protocol):
    @property
    def dialect(self) -> Dialect: ...

    async def read(self, statement: Statement, /) -> Sequence[Row]:
        """Runs one query, which sees every write that has returned."""

    async def write(self, statements: Sequence[Statement], /) -> Sequence[Sequence[Row]]:
        """Runs the statements in order, in one durable transaction, and gives the rows of each.

        It is all or nothing, even if the caller is cancelled. Raises `NoRow` for a guard.
        """


class KeyValueStore(Protocol):
    """Text under ASCII keys. A read sees every commit that has returned, in any process."""

    async def get(self, key: str, /) -> str | None:
        """The key's value, or None if it has none."""

    async def scan(self, start: str, end: str, limit: int, /) -> Sequence[tuple[str, str]]:
        """The first `limit` keys with `start <= key < end`, in byte order, each with its value."""

    async def commit(
        self, expect: Mapping[str, str | None], set: Mapping[str, str | None], /
    ) -> bool:
        """If every key of `expect` has that value, writes all of `set` durably, and gives True.

        Otherwise it changes nothing, and gives False. None stands for an absent key in both. The
        check and the writes are one atomic step. If the outcome is unknown, raise.
        """
