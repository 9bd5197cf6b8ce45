"""`holdback show`: one delegation's story, its evidence, and what would close it."""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from holdback._cli import output, views
from holdback._cli.output import FINDING, FINE, Line, fields, money, say, timestamp
from holdback._cli.store import opened
from holdback._clock import SystemClock
from holdback._json import parse
from holdback.core import gate

_AMOUNTS = frozenset(
    {"amount", "fee", "spent", "written_off", "released", "total", "was", "credited", "fee_cap"}
)
_MOVED = ("held", "spent", "written_off")
# These are shown in the heading, or with the evidence.
_SHOWN_ELSEWHERE = frozenset({"jws", "jwk", "effects", "delegator", "supplier", "currency"})


async def show(args: Namespace) -> int:
    async with opened(args, "read") as store:
        story = await store.operator("show", name=args.id)
    view, ways = views.read(story), story["would_close"]
    records = [parse(line) for line in story["records"]]
    proofs = [parse(it["verified"]) | {"jws": it["jws"]} for it in story["evidence"]]
    if damage := story["damage"]:
        output.warn(f"the audit trail of {view.id} is damaged, and was left out: {damage}")
    code = FINDING if damage else FINE

    if args.json:
        told = {"records": records, "evidence": proofs, "would_close": ways}
        told |= {
            "entries": story["entries"],
            "request": story["request"] and parse(story["request"]),
        }
        output.print_json(views.as_json(view) | told | {"timeline": parse(story["timeline"])})
        return code
    _print_heading(view, SystemClock().now())
    if records:
        say()
        output.table(("TIME", "EVENT", "DETAIL"), (_event(it, view.currency) for it in records))
    if entries := story["entries"]:
        say()
        moved = [name.replace("_", " ").upper() for name in _MOVED]
        output.table(("TIME", "JOURNAL", *moved, "BY", "WHY"), map(_entry, entries), right=moved)
    for proof in proofs:
        say()
        _print_evidence(proof, view.currency)
    if ways:
        say()
        say("What would close it:")
        for way in ways:
            say(f"  - {way}")
    return code


def _print_heading(view: gate.View, now: int) -> None:
    detail, undo = view.detail, view.detail.get("undo")
    receipts = "signs receipts" if detail.get("cooperative") else "signs no receipts"
    say(f"Delegation {view.id}: {views.status(view)}")
    fields(
        [
            *views.order_notes(view),
            ("obligation", views.obligation(view)),
            ("basis", view.basis and f"{view.basis}: it rests on {views.BASES[view.basis]}"),
            ("money", views.whereabouts(view)),
            *views.money_notes(view),
            ("last entry", detail.get("last_entry")),
            *_of_the_recipe(view),
            ("task", f"{view.task} ({view.task_id})" if view.task_id else view.task),
            ("authority", None if view.authority == "untracked" else view.authority),
            ("undo owed", undo and f"since {timestamp(undo['since'])} ({undo['cause']})"),
            ("supplier", f"{view.supplier} ({receipts})"),
            ("endpoint", f"{detail['endpoint']} ({view.protocol})"),
            ("delegator", view.delegator),
            ("business key", detail.get("key")),
            ("supersedes", detail.get("supersedes")),
            ("budget", ", ".join(detail.get("budgets", ())) or detail.get("budget")),
            ("opened", f"{timestamp(view.opened_at)} ({output.span(now - view.opened_at)} ago)"),
            ("last error", view.last_error),
            ("next retry", output.due(detail.get("next_action_at"), now)),
        ]
    )


def _of_the_recipe(view: gate.View) -> Iterator[tuple[str, object]]:
    if not (recipe := view.detail.get("recipe")):
        return
    yield "recipe", recipe["name"]
    for order in recipe["orders"]:
        yield "order", f"{order['ref']} ({'undone' if order['undone'] else 'not undone'})"
    if until := recipe.get("search_until"):
        yield "searching", f"for a late order, until {timestamp(until)}"


def _event(record: dict[str, Any], currency: str) -> Line:
    def spell(name: str, value: Any) -> str:
        if name in _AMOUNTS and isinstance(value, int):
            return money(value, currency)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    detail = ", ".join(
        f"{name} {spell(name, value)}"
        for name, value in record["detail"].items()
        if name not in _SHOWN_ELSEWHERE and (value or name not in _AMOUNTS)
    )
    return Line([timestamp(record["at"]), record["event"], detail])


def _entry(entry: dict[str, Any]) -> Line:
    moved = (money(entry[name], entry["currency"]) if entry[name] else None for name in _MOVED)
    return Line([timestamp(entry["at"]), entry["event"], *moved, entry["by"], entry["reason"]])


def _print_evidence(proof: dict[str, Any], currency: str) -> None:
    claims = proof["claims"]
    if "receipt" in proof["type"]:
        say(f"Receipt {claims['seq']}: {claims['outcome']}")
        amounts = [("fee", claims.get("fee"))]
        rest = [
            ("effect", f"{effect['kind']} {effect['key']}: {effect['status']}")
            for effect in claims.get("effects") or ()
        ]
    else:
        kind = proof["type"].removeprefix("holdback-").removesuffix("+jwt").capitalize()
        say(f"{kind}: {claims['verdict']}" if "verdict" in claims else kind)
        amounts = [(name, claims.get(name)) for name in ("amount", "total")]
        rest = [("reason", claims.get("reason"))]
    fields(
        [
            ("signed by", f"{claims['iss']}, with the key {proof['kid']}"),
            *((name, money(amount, currency)) for name, amount in amounts if amount is not None),
            *rest,
        ]
    )
