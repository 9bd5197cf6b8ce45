"""The ledger's worker: performs the actions that steps hand out, and feeds back their outcomes."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Hashable
from typing import TypeAlias

from holdback._errors import HoldbackError, InvalidInput, describe
from holdback._keys import sign_jws
from holdback._ledger.book import Address, Book, Extra, Opening, Saved, on_existing
from holdback._ledger.handlers import log_failure
from holdback._telemetry import span
from holdback._worker import CLAIM_MS, Worker, log
from holdback.core import Action
from holdback.core import ledger as core
from holdback.core.ledger import Outcome, Step

Undoer: TypeAlias = Callable[[Address, Action], Awaitable[Outcome]]
"""Performs `undo` and `verify` for one kind of effect."""

# While an action hangs, its twin is not started, so it cannot be left to hang for good.
_ACTION_SECONDS = 300
_INSIST_SECONDS = 0.5


class Upkeep:
    def __init__(self, book: Book) -> None:
        self.book = book
        self.worker = Worker(book.clock, self._sweep)
        self.undoers: dict[str, Undoer] = {}
        self.chores: list[Callable[[], Awaitable[object]]] = []
        """Other work that is looked for on every sweep."""

    async def record(self, address: Address, event: Opening, extra: Extra | None = None) -> Step:
        """Saves an event and starts what it makes due, whether or not the loop is running."""

        async def save() -> Step:
            saved = await self.book.apply(address, event, extra)
            self._start(address, saved.due, saved.wake_at)
            return saved.step

        return await self.book.finish(save())

    async def insist(self, address: Address, event: Opening, extra: Extra | None = None) -> Step:
        """`record`, for a fact that only this process knows: it waits out a store that is down.

        The event must be safe to record twice, since a commit that raised may still have landed.
        """
        failing = False
        while True:
            try:
                return await self.record(address, event, extra)
            except HoldbackError:
                raise
            except Exception as error:
                if not failing:
                    log.error("cannot save %r, and will keep trying: %s", address, error)
                failing = True
            await asyncio.sleep(_INSIST_SECONDS)

    async def _sweep(self) -> int | None:
        db, now = self.book.db, self.book.clock.now()
        for chore in self.chores:
            self.worker.start(chore, "chores", chore)
        # Looking first spares an idle store a write every second.
        first = await db.read_one("next_ledger_wake", now=-1)
        if first is None or first["wake_at"] > now:
            return None if first is None else int(first["wake_at"])
        claim = {"now": now, "until": now + CLAIM_MS, "limit": self.worker.room}
        for row in await db.write(("claim_due_ledgers", claim)):
            address = Address(row["delegator"], row["id"])
            self.worker.start(address, address.delegator, functools.partial(self._wake, address))
        later = await db.read_one("next_ledger_wake", now=now)
        return None if later is None else int(later["wake_at"])

    async def _wake(self, address: Address) -> None:
        saved = await self.book.apply(address, self.book.advance)
        self._start(address, saved.step.actions + saved.due, saved.wake_at)

    def _start(self, address: Address, actions: list[Action], wake_at: int | None) -> None:
        for action in actions:
            pursue = functools.partial(self._pursue, address, action)
            self.worker.start(_twin(address, action), address.delegator, pursue)
        self.worker.nudge(wake_at)

    async def _pursue(self, address: Address, first: Action) -> None:
        """Performs an action, and then its successors on the same effect, such as the read-back."""
        twin, actions = _twin(address, first), [first]
        while actions:
            saved = await self._reply(address, await self._perform(address, actions[0]))
            self._start(address, saved.due, saved.wake_at)
            actions = [action for action in saved.due if _twin(address, action) == twin]

    async def _perform(self, address: Address, action: Action) -> Outcome:
        try:
            with span("action", id=address.id, supplier=self.book.issuer, action=action.kind):
                async with asyncio.timeout(_ACTION_SECONDS):
                    return await self._dispatch(address, action)
        except Exception as error:
            log_failure(f"{action.kind} for {address!r}", error)
            return Outcome(action.ticket, "failed", {"error": describe(error)})

    async def _dispatch(self, address: Address, action: Action) -> Outcome:
        if action.kind == "stop":
            # Every running scope watches the fence itself, here and on any other replica.
            return Outcome(action.ticket, "done")
        if action.kind == "sign":
            jws = await sign_jws(self.book.signer, action.detail["input"])
            return Outcome(action.ticket, "done", {"jws": jws})
        if undoer := self.undoers.get(kind := action.detail["kind"]):
            return await undoer(address, action)
        raise InvalidInput(f"this process declares no effect of the kind {kind!r}")

    async def _reply(self, address: Address, outcome: Outcome) -> Saved:
        try:
            return await self.book.apply(address, _replying(outcome))
        except InvalidInput as error:
            log_failure(f"recording an outcome for {address!r}", error)
            failed = Outcome(outcome.ticket, "failed", {"error": str(error)})
            return await self.book.apply(address, _replying(failed))


def _replying(outcome: Outcome) -> Opening:
    return on_existing(lambda state, home, now: core.reply(state, home, outcome, now))


def _twin(address: Address, action: Action) -> Hashable:
    return address, action.detail.get("key", action.kind)
