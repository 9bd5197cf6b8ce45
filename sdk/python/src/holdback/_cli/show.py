"""`holdback show`: one delegation's story, its evidence, and what would close it."""

import json
from argparse import Namespace
from typing import Any

from holdback._cli import output, views
from holdback._cli.output import FINDING, FINE, Line, fields, money, say, timestamp
from holdback._cli.search import resolve
from holdback._cli.store import Store, opened, view_of
from holdback._clock import SystemClock
from holdback._errors import CorruptState, HoldbackError
from holdback.core import evidence, gate, timeline
from holdback.store import Row

_AMOUNTS = frozenset({"amount", "fee", "spent", "written_off", "released"})
# These are shown in the heading, or with the evidence.
_SHOWN_ELSEWHERE = frozenset({"jws", "jwk", "effects", "delegator", "supplier", "currency"})


async def show(args: Namespace) -> int:
    async with opened(args) as store:
        row, lines = await _load(store, await resolve(store, args.id.strip()))
    now = SystemClock().now()
    try:
        view = view_of(row, now)
    except HoldbackError as error:
        raise CorruptState(f"{row['id']} is damaged: {error}") from None
    try:
        evidence.verify_trail(row["state"], "\n".join(map(str, lines)))
    except HoldbackError as error:
        # A story that may have been altered is not told as fact.
        output.warn(f"the audit trail of {view.id} is damaged, and was left out: {error}")
        records, code = [], FINDING
    else:
        records, code = [json.loads(line) for line in lines], FINE
    proofs = [_evidence(record["detail"]) for record in records if "jws" in record["detail"]]
    ways = gate.explain(row["state"], now)

    if args.json:
        story = {"records": records, "evidence": proofs, "would_close": ways}
        output.print_json(views.as_json(view) | story | {"timeline": timeline.row(row["state"])})
        return code
    _print_heading(view, now)
    if records:
        say()
        output.table(("TIME", "EVENT", "DETAIL"), (_event(it, view.currency) for it in records))
    for proof in proofs:
        say()
        _print_evidence(proof, view.currency)
    if ways:
        say()
        say("What would close it:")
        for way in ways:
            say(f"  - {way}")
    return code


async def _load(store: Store, id: str) -> tuple[Row, list[str]]:
    """A state and its records as of one revision, though a worker may be saving the next."""
    row = await store.read_one("load_delegation", id=id)
    while row is not None:
        lines = [record["line"] for record in await store.read("load_records", id=id)]
        before, row = row, await store.read_one("load_delegation", id=id)
        if row is not None and row["revision"] == before["revision"]:
            return row, lines
    raise CorruptState(f"{id} has audit records, and no state")


def _evidence(detail: dict[str, Any]) -> dict[str, Any]:
    return evidence.verify(detail["jws"], detail["jwk"]) | {"jws": detail["jws"]}


def _print_heading(view: gate.View, now: int) -> None:
    detail, undo = view.detail, view.detail.get("undo")
    receipts = "signs receipts" if detail.get("cooperative") else "signs no receipts"
    say(f"Delegation {view.id}: {views.status(view)}")
    fields(
        [
            ("obligation", views.obligation(view)),
            ("money", views.whereabouts(view)),
            ("task", f"{view.task} ({view.task_id})" if view.task_id else view.task),
            ("authority", None if view.authority == "untracked" else view.authority),
            ("undo owed", undo and f"since {timestamp(undo['since'])} ({undo['cause']})"),
            ("supplier", f"{view.supplier} ({receipts})"),
            ("endpoint", f"{detail['endpoint']} ({view.protocol})"),
            ("delegator", view.delegator),
            ("business key", detail.get("key")),
            ("supersedes", detail.get("supersedes")),
            ("budget", detail.get("budget")),
            ("opened", f"{timestamp(view.opened_at)} ({output.span(now - view.opened_at)} ago)"),
            ("last error", view.last_error),
            ("next retry", output.due(detail.get("next_action_at"), now)),
        ]
    )


def _event(record: dict[str, Any], currency: str) -> Line:
    def spell(name: str, value: Any) -> str:
        if name in _AMOUNTS:
            return money(value, currency)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    detail = ", ".join(
        f"{name} {spell(name, value)}"
        for name, value in record["detail"].items()
        if name not in _SHOWN_ELSEWHERE and (value or name not in _AMOUNTS)
    )
    return Line([timestamp(record["at"]), record["event"], detail])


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
        say(f"Ruling: {claims['verdict']}")
        amounts, rest = [("amount", claims.get("amount"))], [("reason", claims["reason"])]
    fields(
        [
            ("signed by", f"{claims['iss']}, with the key {proof['kid']}"),
            *((name, money(amount, currency)) for name, amount in amounts if amount is not None),
            *rest,
        ]
    )
