"""The protocol of a store, for bringing your own database driver.

A store only runs statements. Holdback supplies their SQL and creates the schema, so a store keeps
working when a later version adds a query. To keep the state somewhere that does not speak SQL, use
`holdback.core`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

__all__ = ["Dialect", "NoRow", "Row", "Statement", "Store"]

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
