"""An effect: something done to the world, with its intent saved first and a way to take it back."""

import asyncio
import inspect
import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from holdback._errors import Fenced, InvalidInput, NotAllowed
from holdback._json import canonical
from holdback._ledger import handlers
from holdback._ledger.book import Address, on_existing
from holdback._ledger.upkeep import Upkeep
from holdback._ledger.work import current_scope
from holdback._money import Money, MoneyLike
from holdback._store import Write
from holdback._telemetry import span
from holdback.core import Action
from holdback.core import ledger as core
from holdback.core.ledger import Intent, Outcome, Step

_Result = TypeVar("_Result")
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class NotApplied(Exception):
    """Raise this from an effect when the downstream system definitely refused it.

    Any other exception shows nothing, so the effect stays in doubt until its lease ends.
    """


class NotYet(Exception):
    """Raise this from an undo that is under way. It is called again later."""


class Irreversible(Exception):
    """Raise this from an undo that can never succeed. The receipt then says `partial`."""


class Fee:
    """Return this from an undo that leaves a charge: `Fee("25.00 USD")`."""

    def __init__(self, amount: MoneyLike) -> None:
        self.amount = Money(amount)


class Effect(Generic[_Result]):
    """What `Ledger.effect` makes of a function. Call it in the function's place."""

    def __init__(
        self,
        upkeep: Upkeep,
        kind: str,
        lease_ms: int,
        idempotent: bool,
        handler: Callable[..., Any],
    ) -> None:
        if kind in upkeep.undoers:
            raise InvalidInput(f"the ledger already has an effect of the kind {kind!r}")
        self._upkeep = upkeep
        self._kind = kind
        self._lease_ms = lease_ms
        self._idempotent = idempotent
        self._handler = _checked(handler, "value")
        self._undo: Callable[..., Any] | None = None
        self._verify: Callable[..., Any] | None = None
        upkeep.undoers[kind] = self._take_back

    def undo(self, handler: _Handler) -> _Handler:
        """Declares `handler(value, *, key)`. Without one, the effect is irreversible.

        It may run more than once, and for an effect that never landed. If it has a parameter
        `result`, that is what the effect returned, or None if no commit was reported.
        """
        self._undo = _checked(handler, "value")
        return handler

    def verify(self, handler: _Handler) -> _Handler:
        """Declares the read-back `handler(*, key)`: true if the effect no longer stands."""
        self._verify = _checked(handler)
        return handler

    async def __call__(self, value: Any, /, *, name: str | None = None) -> _Result:
        """Performs the effect once for this delegation: a repeat returns the recorded result.

        `value` and the result are JSON. `name` tells several effects of one kind apart. If the
        caller is cancelled, an attempt that has started runs on, and its commit is recorded.
        """
        return await self._call(self._handler, value, name)

    def blocking(self, value: Any, /, *, name: str | None = None) -> _Result:
        """The same call, from a thread that `asyncio.to_thread` started."""
        loop = current_scope(self._upkeep).loop
        try:
            on_the_loop = asyncio.get_running_loop() is loop
        except RuntimeError:
            on_the_loop = False
        if on_the_loop:
            raise NotAllowed("blocking() would stall the event loop: await the effect instead")
        return asyncio.run_coroutine_threadsafe(self(value, name=name), loop).result()

    async def _call(self, handler: Callable[..., Any], value: Any, name: str | None) -> _Result:
        address = current_scope(self._upkeep).address
        options = {"idempotent": self._idempotent, "verifiable": self._verify is not None}
        intent = Intent(self._kind, canonical(value), self._lease_ms, name, options)
        abandoned = asyncio.Event()
        try:
            text = await self._upkeep.book.finish(
                self._attempt(handler, address, intent, abandoned)
            )
        finally:
            abandoned.set()
        recorded: _Result = json.loads(text)
        return recorded

    async def _attempt(
        self,
        handler: Callable[..., Any],
        address: Address,
        intent: Intent,
        abandoned: asyncio.Event,
    ) -> str:
        def arguments(step: Step) -> list[Write]:
            row = {"kind": intent.kind, "arguments": intent.arguments}
            return [("insert_effect", _effect_row(address, step.actions[0]) | row)]

        clock = self._upkeep.book.clock
        lease_ends_at = clock.now() + intent.lease_ms
        begin = on_existing(lambda state, home, now: core.begin(state, home, intent, now))
        (action,) = (await self._upkeep.record(address, begin, arguments)).actions
        key = action.detail["key"]
        if action.kind == "replay":
            return (await self._upkeep.book.effect(address, key))[1] or "null"
        try:
            if abandoned.is_set() or clock.now() >= lease_ends_at:
                raise NotApplied("the call was cancelled, or its lease ended, before it started")
            with span("effect", id=address.id, kind=self._kind, key=key):
                result = await handlers.run(handler, json.loads(intent.arguments), key=key)
        except NotApplied:
            await self._report(address, action, None)
            raise
        text = "null"
        try:
            text = canonical(result)
        finally:
            # It committed, even if what it returned cannot be stored.
            step = await self._report(address, action, text)
        if step.view.fenced:
            raise Fenced(f"the delegator has taken this work back, so {self._kind} will be undone")
        if step.decision == "late":
            raise NotAllowed(f"{self._kind} committed after its lease ended, so it will be undone")
        return text

    async def _report(self, address: Address, attempt: Action, result: str | None) -> Step:
        committed = result is not None
        report = on_existing(
            lambda state, home, now: core.report(state, home, attempt.ticket, committed, now)
        )
        save = ("save_effect_result", _effect_row(address, attempt) | {"result": result})
        return await self._upkeep.insist(address, report, lambda _: [save] if committed else [])

    async def _take_back(self, address: Address, action: Action) -> Outcome:
        key = action.detail["key"]
        arguments, result = await self._upkeep.book.effect(address, key)
        if action.kind == "verify":
            if self._verify is None:
                raise InvalidInput(f"this process declares no read-back for {self._kind!r}")
            gone = await handlers.run(self._verify, **_keywords(self._verify, key, result))
            return Outcome(action.ticket, "done" if gone else "not_yet")
        if self._undo is None:
            return Outcome(action.ticket, "irreversible")
        keywords = _keywords(self._undo, key, result)
        try:
            charge = await handlers.run(self._undo, json.loads(arguments), **keywords)
        except NotYet:
            return Outcome(action.ticket, "not_yet")
        except Irreversible:
            return Outcome(action.ticket, "irreversible")
        fee = str(charge.amount) if isinstance(charge, Fee) else None
        return Outcome(action.ticket, "done", {"fee": fee})


def _effect_row(address: Address, action: Action) -> dict[str, Any]:
    return address._asdict() | {"effect_key": action.detail["key"]}


def _keywords(handler: Callable[..., Any], key: str, result: str | None) -> dict[str, Any]:
    if "result" in inspect.signature(handler).parameters:
        return {"key": key, "result": json.loads(result or "null")}
    return {"key": key}


def _checked(handler: Callable[..., Any], *positional: str) -> Callable[..., Any]:
    """A wrong signature would otherwise show only on the day of the first undo."""
    try:
        inspect.signature(handler).bind(*positional, **_keywords(handler, "", None))
    except TypeError as error:
        expected = ", ".join([*positional, "*", "key"])
        raise TypeError(f"{handler!r} must take ({expected}): {error}") from None
    return handler
