"""A delegation to the next supplier in a chain, as an effect of this supplier's own work."""

from typing import Any, Unpack

from holdback._errors import InvalidInput
from holdback._gate.delegation import Delegation
from holdback._gate.supplier import Supplier
from holdback._gate.terms import Terms
from holdback._host import Actions, Command, Host
from holdback._json import compact
from holdback._ledger.work import current_scope
from holdback._money import MoneyLike


class Onward:
    """Made by `Ledger.onward`."""

    def __init__(self, ledger: Host, gate: Host) -> None:
        self._ledger = ledger
        self._gate = gate

    async def delegate(
        self,
        supplier: Supplier,
        message: Any,
        *,
        hold: MoneyLike,
        name: str | None = None,
        **terms: Unpack[Terms],
    ) -> Delegation:
        """`supplier.delegate`, as an effect. `name` tells several children of one task apart."""
        if supplier._host is not self._gate:
            raise InvalidInput("the supplier was connected by another gate than ledger.onward's")
        if terms.get("revoke_on_stop"):
            raise InvalidInput("a child is taken back with its parent, and not by revoke_on_stop")
        child = supplier._work(message, hold, terms)
        command = {"work": current_scope(self._ledger).work, "name": name, "child": child}
        reply = await self._ledger.run({"supplier": {"delegate": command}}, access=supplier._access)
        found = await self._gate.run({"buyer": {"get": {"id": reply["child"]}}})
        return Delegation(self._gate, found["view"], supplier)

    async def _perform(self, actions: Actions, call: dict[str, Any]) -> dict[str, Any]:
        """Performs the engine's `on_gate` action."""
        await self._gate.open()
        on_gate = Command(self._gate, actions.given)
        try:
            return {"returned": {"body": compact(await on_gate.call(call["command"]))}}
        except Exception:
            if on_gate.failure is None:
                raise
        actions.caught = on_gate.actions.caught
        return {"raised": on_gate.failure}
