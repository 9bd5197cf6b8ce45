"""What a trial does to one order, in any arm."""

import abc
import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeAlias

import holdback
from bench.experiment.hosting import now

PRICE = holdback.Money("1250.00 USD")
POLL_SECONDS = 0.25
PATIENCE_SECONDS = 120


class Ending(NamedTuple):
    released_at: int | None
    """When the client took the budget to be free, if it did. A hold's own word replaces this."""
    resolved: bool
    seen: dict[str, Any]
    """The timeline's fields that the buyer observed."""


class Order(abc.ABC):
    @abc.abstractmethod
    async def revoke(self) -> None: ...

    @abc.abstractmethod
    async def ending(self) -> Ending: ...


Buy: TypeAlias = Callable[[str], Awaitable[Order]]
"""Sends the work for an event id."""


class Plain(Order):
    """Cancels, waits for a terminal status, and frees the budget unless the work completed."""

    def __init__(
        self,
        surface: str,
        cancel: Callable[[], Awaitable[object]],
        terminal_status: Callable[[], Awaitable[str]],
    ) -> None:
        self._cancel = cancel
        self._terminal_status = terminal_status
        self._seen: dict[str, Any] = {"action_surface": surface}

    async def revoke(self) -> None:
        await self._cancel()
        self._seen["cancel_ack_at"] = now()

    async def ending(self) -> Ending:
        status = await self._terminal_status()
        seen = self._seen | {"result": status, "status_observed_at": now()}
        return Ending(None if status == "completed" else now(), True, seen)


class Gated(Order):
    def __init__(self, delegation: holdback.Delegation) -> None:
        self._delegation = delegation

    @classmethod
    async def send(
        cls,
        supplier: holdback.Supplier,
        event: str,
        message: object,
        authority: holdback.Authority | None = None,
    ) -> "Gated":
        delegation = await supplier.delegate(
            message, hold=PRICE, key=event, labels={"event": event}, authority=authority
        )
        return cls(delegation)

    async def revoke(self) -> None:
        await self._delegation.revoke()

    async def ending(self) -> Ending:
        delegation = self._delegation
        with contextlib.suppress(holdback.CompensationUnconfirmedError, TimeoutError):
            if (await delegation.settled(PATIENCE_SECONDS)).authority != "untracked":
                await delegation.denied(PATIENCE_SECONDS)
        view, row = await delegation.refresh(), await delegation.timeline()
        fields = ("action_surface", "result", "cancel_ack_at", "status_observed_at")
        return Ending(None, view.authority != "revoking", {name: row[name] for name in fields})
