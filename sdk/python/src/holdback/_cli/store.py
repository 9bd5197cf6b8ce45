"""Opens the store that the command names, and reads it a page at a time."""

import contextlib
import os
import sqlite3
from argparse import Namespace
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any

from holdback._cli.inputs import is_url
from holdback._cli.output import FINDING, FINE, warn
from holdback._errors import CorruptState, HoldbackError, InvalidInput
from holdback._store import Database, Write, sql
from holdback.core import gate
from holdback.store import NoRow, Row, Statement

PAGE_ROWS = 500


class StoreFailure(Exception):
    """Not a HoldbackError, which would be taken for damage to the one state in hand."""

    code = "store_unavailable"


class Store(Database):
    """A database whose failures are messages."""

    async def read(self, name: str, /, **parameters: Any) -> Sequence[Row]:
        with _explained():
            return await super().read(name, **parameters)

    async def write(self, *writes: Write) -> Sequence[Row]:
        with _explained():
            return await super().write(*writes)

    async def pages(self, name: str, /, **parameters: Any) -> AsyncIterator[Sequence[Row]]:
        after = {"after_delegator": "", "after": ""}
        while page := await self.read(name, limit=PAGE_ROWS, **after, **parameters):
            yield page
            after = {"after_delegator": page[-1]["delegator"], "after": page[-1]["id"]}

    async def scan(self, name: str, /, **parameters: Any) -> AsyncIterator[Row]:
        async for page in self.pages(name, **parameters):
            for row in page:
                yield row


def location_of(args: Namespace) -> str:
    location = args.store if args.store is not None else os.environ.get("HOLDBACK_STORE")
    if not location:
        raise InvalidInput("name the store with --store PATH-OR-URL, or set HOLDBACK_STORE")
    return location


@contextlib.asynccontextmanager
async def opened(args: Namespace, *, create: bool = False) -> AsyncIterator[Store]:
    location = location_of(args)
    try:
        store = Store(location)
    except ModuleNotFoundError as error:
        raise InvalidInput(str(error)) from None
    try:
        if not create:
            await _check_exists(store, location)
        yield store
    finally:
        await store.close()


async def _check_exists(store: Store, location: str) -> None:
    """Looks before the first query, which would make a store of a mistyped name."""
    query, _ = sql.queries(store.store.dialect)["find_schema"]
    with _explained():
        if is_url(location):
            name, found = "the database", await store.store.read(Statement("", query, {}, False))
        elif not (path := Path(location).expanduser()).is_file():
            raise InvalidInput(f"there is no store at {location}")
        else:
            # The store's own connection would switch somebody else's database to WAL.
            with contextlib.closing(sqlite3.connect(path, timeout=30)) as connection:
                name, found = location, connection.execute(query).fetchall()
    if not found:
        raise InvalidInput(f"{name} is not a Holdback store: it has no holdback_meta table")


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (HoldbackError, NoRow):
        raise
    except ValueError:
        # Its message may quote part of a password.
        raise InvalidInput("the store's URL, or text to look up in it, is malformed") from None
    except Exception as error:
        # Each driver has exceptions of its own, and one of the drivers is optional.
        raise StoreFailure(f"cannot use the store: {str(error) or type(error).__name__}") from None


def view_of(row: Row, now: int) -> gate.View:
    """From the state, since time changes a view and not its columns."""
    view = gate.inspect(row["state"], now)
    if view.id != row["id"]:
        raise CorruptState(f"its row holds the state of {view.id!r}")
    return view


class Damage:
    """Names each state that cannot be read, and lets the command go on to the next."""

    def __init__(self) -> None:
        self.ids: list[str] = []

    @contextlib.contextmanager
    def of(self, row: Row) -> Iterator[None]:
        try:
            yield
        except HoldbackError as error:
            self.ids.append(row["id"])
            warn(f"{row['id']} is damaged, and was left out: {error}")

    @property
    def exit_code(self) -> int:
        return FINDING if self.ids else FINE
