"""An effect: something done to the world, with its intent saved first and a way to take it back."""

import asyncio
import inspect
import json
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from holdback._errors import InvalidInput, NotAllowed
from holdback._handlers import Fee, NotApplied
from holdback._host import Actions, Host, failed, in_thread
from holdback._json import compact
from holdback._ledger.work import current_scope
from holdback._money import spell
from holdback._telemetry import log_failure

_Result = TypeVar("_Result")
_Handler = TypeVar("_Handler", bound=Callable[..., Any])


class NotYet(Exception):
    """Raise this from an undo that is under way. It is called again later."""


class Irreversible(Exception):
    """Raise this from an undo that can never succeed. The receipt then says `partial`."""


class Effect(Generic[_Result]):
    """What `Ledger.effect` makes of a function. Call it in the function's place."""

    def __init__(
        self,
        host: Host,
        kind: str,
        lease_ms: int,
        idempotent: bool,
        handler: Callable[..., Any],
    ) -> None:
        self._host = host
        self._kind = kind
        self._lease_ms = lease_ms
        self._idempotent = idempotent
        self._handler = _checked(handler, "value")
        self._undo: Callable[..., Any] | None = None
        self._verify: Callable[..., Any] | None = None

    def undo(self, handler: _Handler) -> _Handler:
        """Declares `handler(value, *, key)`. Without one, the effect is irreversible.

        It may run more than once, and for an effect that never landed. If it has a parameter
        `result`, that is what the effect returned, or None if no commit was reported. It has
        succeeded if it returns None, True or a `Fee`: anything else is a failure.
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
        effect = {
            "work": current_scope(self._host).work,
            "kind": self._kind,
            "name": name,
            "arguments": compact(value),
            "lease": self._lease_ms,
            "idempotent": self._idempotent,
            "verifiable": self._verify is not None,
        }
        reply = await self._host.run({"supplier": {"effect": effect}})
        recorded: _Result = json.loads(reply["result"])
        return recorded

    def blocking(self, value: Any, /, *, name: str | None = None) -> _Result:
        """The same call, from a thread that `asyncio.to_thread` started."""
        loop = current_scope(self._host).loop
        try:
            on_the_loop = asyncio.get_running_loop() is loop
        except RuntimeError:
            on_the_loop = False
        if on_the_loop:
            raise NotAllowed("blocking() would stall the event loop: await the effect instead")
        return asyncio.run_coroutine_threadsafe(self(value, name=name), loop).result()

    async def _perform(self, actions: Actions, call: dict[str, Any]) -> dict[str, Any]:
        """Performs the engine's `handler` action."""
        if call["role"] == "apply":
            return await self._apply(actions, call)
        try:
            async with asyncio.timeout(call["timeout"] / 1000) as limit:
                return {"handled": await self._take_back(call)}
        except NotYet:
            return {"handled": {"not_yet": {}}}
        except Irreversible:
            return {"handled": {"irreversible": {}}}
        except Exception as error:
            log_failure(f"{call['role']} of the effect {self._kind} {call['key']}", error)
            return failed("timed_out" if limit.expired() else "other", error)

    async def _apply(self, actions: Actions, call: dict[str, Any]) -> dict[str, Any]:
        if actions.is_abandoned:
            return failed("not_started", "the call was cancelled")
        value = json.loads(call["arguments"])
        # A thread cannot be stopped, so it is waited for: it may yet commit.
        can_stop = inspect.iscoroutinefunction(self._handler)
        try:
            async with asyncio.timeout(call["timeout"] / 1000 if can_stop else None):
                return {
                    "handled": _returned(await in_thread(self._handler, value, key=call["key"]))
                }
        except NotApplied as refusal:
            actions.caught = refusal
            return {"handled": {"not_applied": {}}}

    async def _take_back(self, call: dict[str, Any]) -> dict[str, Any]:
        key, result = call["key"], call["result"]
        if call["role"] == "verify":
            if self._verify is None:
                return {"undeclared": {}}
            return _returned(await in_thread(self._verify, **_keywords(self._verify, key, result)))
        if self._undo is None:
            return {"irreversible": {}}
        value = json.loads(call["arguments"])
        given = await in_thread(self._undo, value, **_keywords(self._undo, key, result))
        return (
            {"fee": {"amount": spell(given.amount)}} if isinstance(given, Fee) else _returned(given)
        )


def _returned(value: object) -> dict[str, Any]:
    try:
        return {"returned": {"value": compact(value).encode().decode()}}
    except (InvalidInput, UnicodeEncodeError):
        return {"returned": {"value": None}}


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
