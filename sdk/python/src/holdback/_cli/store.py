"""Opens the store that the command names, and runs the engine's commands on it."""

import contextlib
import os
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

from holdback._cli.inputs import is_url
from holdback._cli.output import FINDING, FINE, print_json, say, warn
from holdback._errors import HoldbackError, InvalidInput, NotAllowed, NotFound
from holdback._host import Host
from holdback._keys import Signer

Json: TypeAlias = dict[str, Any]
Purpose: TypeAlias = Literal["read", "write", "create"]

PAGE_ROWS: int | None = None
"""How many states the engine takes at a time. By default it chooses."""


class StoreFailure(Exception):
    """The store did not answer, so a write may or may not have been saved."""

    code = "store_unavailable"


class Store:
    """A store whose failures are messages."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def operator(self, command: str, /, **arguments: Any) -> Json:
        return await self._run("operator", command, **arguments)

    async def buyer(self, command: str, /, **arguments: Any) -> Json:
        return await self._run("buyer", command, **arguments)

    async def reconcile(self, command: str, /, **arguments: Any) -> Json:
        return await self._run("reconcile", command, **arguments)

    async def _run(
        self, side: str, command: str, /, *, signer: Signer | None = None, **arguments: Any
    ) -> Json:
        with explained():
            return await self._host.run({side: {command: arguments}}, signer=signer)

    async def pages(
        self, command: str, /, *, size: int | None = None, **arguments: Any
    ) -> AsyncIterator[Json]:
        """The replies of an operator's command that does a page of its work at a time."""
        after, size = None, PAGE_ROWS or size
        while True:
            page = await self.operator(command, **arguments, after=after, page_size=size)
            yield page
            if (after := page["after"]) is None:
                return


def location_of(args: Namespace) -> str:
    location = args.store if args.store is not None else os.environ.get("HOLDBACK_STORE")
    if not location:
        raise InvalidInput("name the store with --store PATH-OR-URL, or set HOLDBACK_STORE")
    return location


def may_exist(location: str) -> bool:
    return is_url(location) or Path(location).expanduser().is_file()


@contextlib.asynccontextmanager
async def opened(args: Namespace, purpose: Purpose) -> AsyncIterator[Store]:
    location, create = location_of(args), purpose == "create"
    try:
        host = await _open(location, create=create, migrate=False, read_only=purpose == "read")
    except NotAllowed:
        # A script runs beside the application, and was upgraded with it. A person may have a newer
        # package than the servers have, and must not stop them by settling one hold.
        if sys.stdin is not None and sys.stdin.isatty():
            raise
        host = await _open(location, create=False, migrate=True)
        warn("the store was migrated, and processes of the earlier release can no longer use it")
    try:
        yield Store(host)
    finally:
        await host.close()


async def migrate(args: Namespace) -> int:
    location, migrated = location_of(args), False
    try:
        host = await _open(location, create=False, migrate=False)
    except NotAllowed:
        host, migrated = await _open(location, create=False, migrate=True), True
    await host.close()
    if args.json:
        print_json({"migrated": migrated})
    elif migrated:
        say("Migrated the store. Processes of the earlier release can no longer use it.")
    else:
        say("The store is up to date.")
    return FINE


async def _open(location: str, **opening: bool) -> Host:
    """Raises `NotAllowed` for a store of an earlier release, unless `opening` takes one."""
    # Connecting would make a file of a mistyped name.
    if not (opening["create"] or may_exist(location)):
        raise InvalidInput(f"there is no store at {location}")
    try:
        host = Host(location, opening=opening)
    except ModuleNotFoundError as error:
        raise InvalidInput(str(error)) from None
    try:
        with explained():
            await host.open()
    except BaseException as error:
        await host.close()
        if isinstance(error, NotFound):
            name = "the database" if is_url(location) else location
            raise InvalidInput(f"cannot use {name}: {error}") from None
        raise
    return host


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except HoldbackError:
        raise
    except ValueError:
        # Its message may quote part of a password.
        raise InvalidInput("the store's URL, or text to look up in it, is malformed") from None
    except Exception as error:
        # Each driver has exceptions of its own, and one of the drivers is optional.
        raise StoreFailure(f"cannot use the store: {str(error) or type(error).__name__}") from None


class Damage:
    """Names each state that the engine could not read, and went on without."""

    def __init__(self) -> None:
        self.ids: list[str] = []

    def note(self, damaged: Iterable[Mapping[str, Any]]) -> None:
        for state in damaged:
            self.ids.append(state["id"])
            warn(f"{state['id']} is damaged, and was left out: {state['error']['message']}")

    @property
    def exit_code(self) -> int:
        return FINDING if self.ids else FINE
