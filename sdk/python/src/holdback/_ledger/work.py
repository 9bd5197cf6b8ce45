"""One delegation's work at the supplier, and the scope that its effects are called in."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from holdback._clock import Duration, milliseconds
from holdback._errors import Fenced, NotAllowed
from holdback._host import Host
from holdback._json import parse
from holdback._telemetry import log

_TAKEN_BACK = "the delegator has taken this work back"


class Scope(NamedTuple):
    host: Host
    work: Mapping[str, str]
    loop: asyncio.AbstractEventLoop


_scope: ContextVar[Scope] = ContextVar("holdback_scope")


def current_scope(host: Host) -> Scope:
    scope = _scope.get(None)
    if scope is None or scope.host is not host:
        raise NotAllowed(
            "an effect can be called only for work that its ledger admitted: from an executor "
            "given to ledger.wrap, or inside work.scope(). A thread needs the caller's context, "
            "which asyncio.to_thread passes on"
        )
    return scope


class Work:
    """What `Ledger.admit` or `Ledger.work_of` found."""

    def __init__(self, host: Host, found: Mapping[str, Any]) -> None:
        self.delegator: str = found["work"]["delegator"]
        self.id: str = found["work"]["id"]
        """The delegation's id."""
        self.task_id: str | None = found["task_id"]
        """The task that owns the work. For a `repeat`, that is the earlier one."""
        self.decision: str = found["decision"]
        """`start`, `resume`, `repeat` (answer with `task_id`, and start nothing) or `reject`."""
        self._host = host
        self._found = found

    @contextlib.asynccontextmanager
    async def scope(self) -> AsyncIterator[None]:
        """Lets the block call effects. When the fence goes up on any replica, the block is
        cancelled and `Fenced` is raised in its place."""
        if self._found["fenced"]:
            raise Fenced(_TAKEN_BACK)
        token = _scope.set(Scope(self._host, self._found["work"], asyncio.get_running_loop()))
        stop = asyncio.timeout(None)
        try:
            async with stop:
                watcher = asyncio.create_task(self._stop_when_fenced(stop))
                try:
                    yield
                finally:
                    watcher.cancel()
        except TimeoutError:
            if not stop.expired():
                raise
        finally:
            _scope.reset(token)
        if stop.expired():
            raise Fenced(_TAKEN_BACK)

    async def complete(self) -> None:
        """Waits until no effect is in doubt, and records the work as done. Raises `Fenced`.

        Tell the delegator that the task completed only after this has returned.
        """
        await self._run("publish", state="completed")

    async def cancel(self) -> bool:
        """Raises the fence, which starts the undo. False: the work has completed, and stands."""
        return bool((await self._run("cancel"))["fenced"])

    async def answer(self, within: Duration | None = None) -> dict[str, Any] | None:
        """Once fenced, the extension's value for a reply: the receipt, or `{"pending": True}`.

        It waits up to `within` for a quick undo: by default the ledger's `answer_within`.
        """
        answer = (await self._run("answer", within=milliseconds(within)))["answer"]
        return None if answer is None else parse(answer)

    async def _run(self, command: str, /, **arguments: object) -> dict[str, Any]:
        work = self._found["work"]
        return await self._host.run({"supplier": {command: {"work": work, **arguments}}})

    async def _stop_when_fenced(self, stop: asyncio.Timeout) -> None:
        try:
            await self._run("watch_fence")
        except Exception as error:
            # No effect can begin either, so the block may go on.
            return log.error("cannot watch the fence of %r: %s", self.id, error)
        stop.reschedule(0)
