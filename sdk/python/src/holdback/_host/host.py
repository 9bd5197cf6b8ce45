"""Runs the engine's commands on one store."""

import asyncio
import contextlib
import contextvars
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, TypeAlias

from holdback._clock import Clock, SystemClock
from holdback._credentials import CredentialSource
from holdback._host.actions import Actions
from holdback._host.command import Command, Request
from holdback._host.http import Http
from holdback._host.keyring import Access, Keyring
from holdback._host.tasks import Tasks
from holdback._keys import Signer
from holdback._per_loop import PerLoop
from holdback._store import StoreLike, backend_of
from holdback._telemetry import OnRecord, log

Perform: TypeAlias = Callable[[Actions, dict[str, Any]], Awaitable[dict[str, Any]]]
"""Performs one kind of action for a command, and gives the engine's `Answer`."""


class Host:
    """Any event loop of any process may use it.

    `config` is the engine's, less its `store`. `opening` says what the first command may do to the
    schema. `actions` are those that only one side has. `grace` is how many seconds `close` waits.
    """

    def __init__(
        self,
        store: StoreLike,
        config: Mapping[str, Any] | None = None,
        *,
        opening: Mapping[str, bool] | None = None,
        clock: Clock | None = None,
        on_record: OnRecord | None = None,
        credentials: CredentialSource | None = None,
        signer: Signer | None = None,
        actions: Mapping[str, Perform] | None = None,
        grace: float = 2,
    ) -> None:
        self.store = backend_of(store, patient=not config)
        self.config = {"store": self.store.config, **(config or {})}
        self.clock = clock or SystemClock()
        self.on_record = on_record
        self.signer = signer
        self.actions = actions or {}
        self.keyring = Keyring(credentials)
        self.http = Http()
        self.memory: dict[str, str] = {}
        self._opening = dict(opening or {})
        self._grace = grace
        self._is_open = False
        self._tasks = PerLoop(Tasks)

    @property
    def tasks(self) -> Tasks:
        return self._tasks.get()

    async def run(
        self,
        command: Request,
        *,
        access: Access | None = None,
        signer: Signer | None = None,
    ) -> dict[str, Any]:
        """Gives the command's reply, or raises its error.

        Once it has begun to write, cancelling the caller stops it only while it sleeps.
        """
        await self.open()
        return await Command(self, access, signer).call(command)

    async def open(self) -> None:
        """Creates or migrates the schema, once."""
        if not self._is_open:
            async with self.tasks.opening:
                if not self._is_open:
                    await Command(self).call({"open_store": self._opening})
                    self._is_open = True

    @contextlib.asynccontextmanager
    async def running(
        self, beside: Callable[[], Awaitable[None]] | None = None
    ) -> AsyncIterator[None]:
        """Keeps the worker going. Blocks may nest or overlap: the last to leave closes the host.

        `beside` starts and stops with the worker.
        """
        tasks = self.tasks
        tasks.blocks += 1
        if tasks.worker is None:
            # The worker outlives whatever span or scope this block was entered in.
            work = self._work(beside)
            tasks.worker = asyncio.create_task(work, context=contextvars.Context())
        try:
            yield
        finally:
            tasks.blocks -= 1
            await self.close()

    async def _work(self, beside: Callable[[], Awaitable[None]] | None) -> None:
        others = [asyncio.ensure_future(beside())] if beside else []
        logged = None
        try:
            while True:
                try:
                    await self.run({"work": {}})
                except Exception as error:
                    # As when the store is down before it has ever been opened.
                    if repr(error) != logged:
                        log.exception("cannot look for due work; trying again every second")
                    logged = repr(error)
                await asyncio.sleep(1)
        finally:
            for other in others:
                other.cancel()

    async def run_due(self) -> int | None:
        """One pass of the worker. Gives the time at which to make the next."""
        tasks = self.tasks
        tasks.passes += 1
        try:
            due_at: int | None = (await self.run({"run_due": {}}))["due_at"]
            return due_at
        finally:
            tasks.passes -= 1

    async def close(self) -> None:
        """Unless the worker is wanted, stops all background work and closes the connections."""
        tasks = self.tasks
        if not tasks.blocks:
            await tasks.stop(self._grace)
        # Another block may have been entered in the meantime.
        if not tasks.blocks:
            await self.http.close()
            await self.store.close()
