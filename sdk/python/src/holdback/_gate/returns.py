"""The return of work that was paid for."""

from typing import TYPE_CHECKING, NamedTuple

from holdback._clock import Duration
from holdback.core.gate import Basis, Obligation

if TYPE_CHECKING:
    from holdback._gate.delegation import Delegation


class ReturnView(NamedTuple):
    """A return at one moment. Its amounts are in minor units of the delegation's currency."""

    obligation: Obligation
    amount: int
    """What the work had cost when the return opened."""
    credited: int = 0
    reason: str | None = None
    """Why it closed."""
    basis: Basis | None = None


class Return:
    """A handle on a delegation's latest return. Rule on it, or retry it, through the delegation."""

    def __init__(self, delegation: "Delegation") -> None:
        self._delegation = delegation

    @property
    def view(self) -> ReturnView:
        """As the latest call on this handle or its delegation saw it."""
        fields = self._delegation.view.detail["return"]
        return ReturnView(**{name: fields[name] for name in ReturnView._fields if name in fields})

    async def refresh(self) -> ReturnView:
        await self._delegation.refresh()
        return self.view

    async def settled(self, timeout: Duration | None = None) -> ReturnView:
        """Waits until the return closes.

        A timeout raises `CompensationUnconfirmedError`, and credits nothing.
        """
        await self._delegation._run("returned", timeout=timeout)
        return self.view

    def __repr__(self) -> str:
        return f"<Return of {self._delegation.id} {self.view.obligation}>"
