"""How every subcommand words a delegation."""

from typing import Any

from holdback._cli.output import money
from holdback.core.gate import View


def status(view: View) -> str:
    """For reconciliation. It follows the money, whatever the task says of itself."""
    if view.disputed:
        return "disputed"
    return "pending" if view.reason is None else "settled"


def as_json(view: View) -> dict[str, Any]:
    return {**view._asdict(), "status": status(view)}


def obligation(view: View) -> str:
    why = view.reason or view.detail.get("escalation")
    return f"{view.obligation}: {why}" if why else view.obligation


def whereabouts(view: View) -> str:
    """Where the money is, as in "25.00 USD spent, 1225.00 USD released"."""
    parts = {"spent": view.spent, "written off": view.written_off, "released": view.released}
    moved = [f"{money(amount, view.currency)} {name}" for name, amount in parts.items() if amount]
    return ", ".join(moved) or f"{money(view.held, view.currency)} held"
