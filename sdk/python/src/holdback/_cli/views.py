"""How every subcommand words a delegation."""

from collections.abc import Mapping
from typing import Any

from holdback._cli.output import money
from holdback._json import parse
from holdback.core.gate import View

BASES = {
    "signed": "the supplier's receipt",
    "observed": "an answer, a refusal or a read-back",
    "assumed": "that no order lands after the recipe's lease",
    "ruled": "a ruling",
}
"""What a close of each basis rests on."""


def with_detail(record: Mapping[str, Any]) -> dict[str, Any]:
    """The engine gives a `detail` as JSON text."""
    return {**record, "detail": parse(record["detail"])}


def read(reply: Mapping[str, Any]) -> View:
    """The `view` in one of the engine's replies."""
    return View(**with_detail(reply["view"]))


def status(view: View) -> str:
    """For reconciliation. It follows the money, whatever the task says of itself."""
    if view.disputed:
        return "disputed"
    return "pending" if view.reason is None else "settled"


def as_json(view: View) -> dict[str, Any]:
    return {**view._asdict(), "status": status(view), "basis": view.basis}


def charged(view: View) -> int:
    """What a recipe spent beside the close, less what it has credited. `spent` leaves this out."""
    return int(view.detail.get("recipe", {}).get("charged", 0))


def flags(view: View) -> list[str]:
    return list(view.detail.get("recipe", {}).get("flags", ()))


def obligation(view: View) -> str:
    why = view.reason or view.detail.get("escalation")
    return f"{view.obligation}: {why}" if why else view.obligation


def whereabouts(view: View) -> str:
    """Where the money is, as in "25.00 USD spent, 1225.00 USD released"."""
    parts = {"spent": view.spent, "written off": view.written_off, "released": view.released}
    moved = [f"{money(amount, view.currency)} {name}" for name, amount in parts.items() if amount]
    return ", ".join(moved) or f"{money(view.held, view.currency)} held"
