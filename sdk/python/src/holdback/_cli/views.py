"""How every subcommand words a delegation."""

from collections.abc import Iterator, Mapping
from typing import Any

from holdback._cli.output import money, timestamp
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
    view = View(**with_detail(reply["view"]))
    # For work that format 1 stored, a list makes one from the request.
    if summary := reply.get("summary"):
        view.detail.setdefault("summary", summary)
    return view


def is_open(view: View) -> bool:
    """Its hold, or a return of its work, has yet to close."""
    return (
        view.reason is None or view.detail.get("return", {}).get("obligation", "closed") != "closed"
    )


def status(view: View) -> str:
    """For reconciliation. It follows the money, whatever the task says of itself."""
    if view.disputed:
        return "disputed"
    return "pending" if is_open(view) else "settled"


def as_json(view: View) -> dict[str, Any]:
    more = {"status": status(view), "basis": view.basis, "total": total(view)}
    return {**view._asdict(), **more, "needs": view.detail.get("needs", [])}


def total(view: View) -> int:
    """What it has cost in all, with whatever has moved since the close."""
    return int(view.detail.get("total", view.spent + view.written_off))


def labels(labels: Mapping[str, str]) -> str:
    return "; ".join(f"{name}={value}" for name, value in labels.items())


def order_notes(view: View) -> Iterator[tuple[str, str]]:
    """What was ordered, and by whom."""
    detail = view.detail
    notes = {
        "ordered": detail.get("summary"),
        "reference": ", ".join(detail.get("references", ())),
        "asked by": detail.get("actor"),
        "labels": labels(detail.get("labels", {})),
    }
    return ((name, note) for name, note in notes.items() if note)


def money_notes(view: View) -> Iterator[tuple[str, str]]:
    """What has happened to the money besides the hold and its close."""
    detail, currency = view.detail, view.currency
    opening = detail.get("opening_amount")
    notes = {
        "raised from": opening is not None and money(opening, currency),
        "approval": _approval(view),
        "return": returning(view),
        "total now": "total" in detail and money(total(view), currency),
        "flags": ", ".join(detail.get("flags", ())),
        "needs a person": ", ".join(detail.get("needs", ())),
    }
    return ((name, note) for name, note in notes.items() if note)


def _approval(view: View) -> str | None:
    if not (it := view.detail.get("approval")):
        return None
    what = f"{'a raise to ' if it['raise'] else ''}{money(it['amount'], view.currency)}"
    if it["state"] != "awaited":
        return f"{it['state']}{' by ' + it['by'] if 'by' in it else ''}, for {what}"
    until = f", until {timestamp(it['expires_at'])}" if "expires_at" in it else ""
    return f"awaited for {what}, from an approver of {' and '.join(it['budgets'])}{until}"


def returning(view: View) -> str | None:
    """How the latest return stands."""
    if not (it := view.detail.get("return")):
        return None
    if "reason" in it:
        return f"closed: {it['reason']}, with {money(it['credited'], view.currency)} credited"
    return ": ".join(it[name] for name in ("obligation", "escalation") if name in it)


def budget_terms(terms: Mapping[str, Any], currency: str) -> Iterator[str]:
    if terms.get("frozen"):
        yield "FROZEN"
    for name, words in (("parent", "under"), ("period", "each"), ("supplier", "all holds for")):
        if terms.get(name):
            yield f"{words} {terms[name]}"
    for name, words in (("per_call", "one hold at most"), ("approval_over", "approval over")):
        if terms.get(name) is not None:
            yield f"{words} {money(terms[name], currency)}"
    if keys := terms.get("approval_keys"):
        yield f"approval keys {', '.join(keys)}"


def obligation(view: View) -> str:
    why = view.reason or view.detail.get("escalation")
    return f"{view.obligation}: {why}" if why else view.obligation


def whereabouts(view: View) -> str:
    """Where the money is, as in "25.00 USD spent, 1225.00 USD released"."""
    parts = {"spent": view.spent, "written off": view.written_off, "released": view.released}
    moved = [f"{money(amount, view.currency)} {name}" for name, amount in parts.items() if amount]
    return ", ".join(moved) or f"{money(view.held, view.currency)} held"
