"""One delegation's work at the supplier, and the scope that its effects are called in."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from holdback._clock import Duration, seconds, wait
from holdback._errors import Fenced, NotAllowed
from holdback._ledger.book import Address, on_existing
from holdback._ledger.handlers import log_failure
from holdback._ledger.upkeep import Upkeep
from holdback.core import ledger as core
from holdback.core.ledger import Message, View

# How often to look for what another replica wrote.
_POLL_SECONDS = 0.4
_TAKEN_BACK = "the delegator has taken this work back"


class Scope(NamedTuple):
    upkeep: Upkeep
    address: Address
    loop: asyncio.AbstractEventLoop


_scope: ContextVar[Scope] = ContextVar("holdback_scope")


def current_scope(upkeep: Upkeep) -> Scope:
    scope = _scope.get(None)
    if scope is None or scope.upkeep is not upkeep:
        raise NotAllowed(
            "an effect can be called only for work that its ledger admitted: from an executor "
            "given to ledger.wrap, or inside work.scope(). A thread needs the caller's context, "
            "which asyncio.to_thread passes on"
        )
    return scope


class Work:
    """What `Ledger.admit` or `Ledger.work_of` found."""

    def __init__(self, upkeep: Upkeep, view: View, decision: str, answer_within: float) -> None:
        self.delegator = view.delegator
        self.id = view.id
        """The delegation's id."""
        self.task_id = view.task_id
        """The task that owns the work. For a `repeat`, that is the earlier one."""
        self.decision = decision
        """`start`, `resume`, `repeat` (answer with `task_id`, and start nothing) or `reject`."""
        self._upkeep = upkeep
        self._book = upkeep.book
        self._address = Address(view.delegator, view.id)
        self._fenced = view.fenced
        self._answer_within = answer_within

    @contextlib.asynccontextmanager
    async def scope(self) -> AsyncIterator[None]:
        """Lets the block call effects. When the fence goes up on any replica, the block is
        cancelled and `Fenced` is raised in its place."""
        if self._fenced or self.decision == "reject":
            raise Fenced(_TAKEN_BACK)
        token = _scope.set(Scope(self._upkeep, self._address, asyncio.get_running_loop()))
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
        with self._book.watch(self._address) as changed:
            while True:
                step = await self._upkeep.insist(self._address, on_existing(core.complete))
                if step.decision == "complete":
                    return
                changed.clear()
                await wait(self._book.clock, changed, step.wake_at, _POLL_SECONDS)

    async def cancel(self) -> bool:
        """Raises the fence, which starts the undo. False: the work has completed, and stands."""
        message = Message(self.delegator, None, self.task_id)
        step = await self._upkeep.record(
            self._address, lambda state, home, now: core.fence(state, home, message, now)
        )
        return step.decision == "fenced"

    async def answer(self, within: Duration | None = None) -> dict[str, Any] | None:
        """Once fenced, the extension's value for a reply: the receipt, or `{"pending": True}`.

        It waits up to `within` for a quick undo: by default the ledger's `answer_within`.
        """
        loop = asyncio.get_running_loop()
        give_up = loop.time() + (self._answer_within if within is None else seconds(within))
        with self._book.watch(self._address) as changed:
            while True:
                changed.clear()
                view = await self._book.view(self._address)
                left = give_up - loop.time()
                if view.phase != "undoing" or left <= 0:
                    return None if view.answer is None else dict(json.loads(view.answer))
                await wait(self._book.clock, changed, None, min(left, _POLL_SECONDS))

    async def _stop_when_fenced(self, stop: asyncio.Timeout) -> None:
        failing = False
        with self._book.watch(self._address) as changed:
            while True:
                await wait(self._book.clock, changed, None, _POLL_SECONDS)
                changed.clear()
                try:
                    if await self._book.is_fenced(self._address):
                        return stop.reschedule(0)
                    failing = False
                except Exception as error:
                    # No effect can begin while the store is down, so the work may go on.
                    if not failing:
                        log_failure(f"reading the fence of {self._address!r}", error)
                    failing = True
