"""`holdback verify`: checks a whole store, or one receipt. It changes nothing and calls nobody."""

from argparse import Namespace
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from holdback._cli.inputs import read_text
from holdback._cli.output import FINDING, FINE, fields, plural, print_json, say
from holdback._cli.store import Store, opened, view_of
from holdback._errors import HoldbackError, InvalidInput
from holdback._keys import load_jwks
from holdback.core import evidence, gate, ledger
from holdback.store import Row

# A clock that steps back stands still, so this gives a view as it was when its state was saved.
_AS_SAVED = 0
_LEDGER_COLUMNS = (
    *("delegator", "id", "task_id", "phase", "fenced", "finished", "attention", "opened_at"),
    "last_error",
)
_COUNTED = ("delegation", "ledger_state", "audit_record", "signature", "budget")

_Check = Callable[[Row, Counter[str]], Awaitable[list[str]]]


async def verify(args: Namespace) -> int:
    if (args.file is None) != (args.keys is None):
        raise InvalidInput("give RECEIPT with --keys JWKS, or neither and --store to check a store")
    if args.file is not None:
        return _verify_one(args)
    async with opened(args) as store:
        audit = _Audit(store)
        await audit.run()
    if args.json:
        checked = {f"{noun}s": audit.counts[noun] for noun in _COUNTED}
        print_json({"ok": not audit.findings, "checked": checked, "findings": audit.findings})
    else:
        for finding in audit.findings:
            say(f"{finding['kind']} {finding['id']}: {finding['problem']}")
        counts = [plural(audit.counts[noun], noun.replace("_", " ")) for noun in _COUNTED]
        say(f"Checked {', '.join(counts[:-1])} and {counts[-1]}.")
        say(f"Found {plural(len(audit.findings), 'fault')}." if audit.findings else "All is sound.")
    return FINDING if audit.findings else FINE


def _verify_one(args: Namespace) -> int:
    proof = evidence.verify(read_text(args.file, "the evidence"), load_jwks(args.keys))
    if args.json:
        print_json({"ok": True, **proof})
    else:
        say(f"A {proof['type']}, soundly signed with the key {proof['kid']}. It says:")
        claims = dict(proof["claims"])
        effects = claims.pop("effects", None) if "receipt" in proof["type"] else None
        listed = [("effect", f"{it['kind']} {it['key']}: {it['status']}") for it in effects or ()]
        fields([*claims.items(), *listed])
    return FINE


class _Audit:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._revoked: set[str] = set()
        self._homes: list[ledger.Home] = []
        self.counts: Counter[str] = Counter()
        self.findings: list[dict[str, Any]] = []

    async def run(self) -> None:
        read, scan = self._store.read, self._store.scan
        self._revoked = {row["supplier"] for row in await read("list_revoked_suppliers")}
        async for row in scan("page_delegations", closed=1, supplier=None):
            await self._check("delegation", row, self._delegation, "read_delegation")
        for row in await read("lost_delegations"):
            self._found("delegation", row["id"], "its state is missing, and other rows name it")
        for row in await read("unclaimed_keys"):
            self._found("delegation", row["id"], "its business key is not claimed")
        for row in await read("audit_budgets"):
            self._budget(row)

        ids = [row["ledger"] for row in await read("read_home")]
        ids += [row["value"] for row in await read("former_ledger_ids")]
        self._homes = [ledger.Home(id) for id in ids]
        async for row in scan("page_ledgers", everything=1):
            await self._check("ledger_state", row, self._ledger, "read_ledger")
        for row in await read("lost_ledgers"):
            problem = "its state is missing, and other rows name it"
            self._found("ledger_state", row["id"], problem, delegator=row["delegator"])

    def _found(self, kind: str, id: str, problem: str, **more: str) -> None:
        self.findings.append({"kind": kind, "id": id, **more, "problem": problem})

    async def _check(self, kind: str, row: Row, check: _Check, reread: str) -> None:
        """Believes a fault only if no worker saved the state while it was being checked."""
        address = {"delegator": row["delegator"], "id": row["id"]}
        while True:
            counts = Counter({kind: 1})
            try:
                problems = await check(row, counts)
            except HoldbackError as error:
                problems = [str(error)]
            latest = await self._store.read_one(reread, **address) if problems else row
            if latest is None:
                return  # It was purged meanwhile.
            if latest["revision"] == row["revision"]:
                break
            row = latest
        self.counts.update(counts)
        for problem in problems:
            self._found(kind, row["id"], problem, delegator=row["delegator"])

    async def _delegation(self, row: Row, counts: Counter[str]) -> list[str]:
        view = view_of(row, _AS_SAVED)
        problems = _differences(row, _gate_columns(view))
        problems += _trail(row, await self._store.read("load_records", id=view.id), counts)
        if row["wake_at"] is None and "next_action_at" in view.detail:
            problems.append("it has work to do, and no wake-up: run `holdback retry`")
        is_told = view.reason or view.detail.get("escalation") == "identity_revoked"
        if view.supplier in self._revoked and not is_told:
            problems.append("it still trusts a revoked supplier: repeat `holdback revoke-identity`")
        return problems

    async def _ledger(self, row: Row, counts: Counter[str]) -> list[str]:
        if not self._homes:
            return ["the store has no ledger id"]
        # The columns were written under one of the ids that the store has had.
        views = (ledger.inspect(row["state"], home, _AS_SAVED) for home in self._homes)
        columns = ({name: getattr(view, name) for name in _LEDGER_COLUMNS} for view in views)
        problems = min((_differences(row, it) for it in columns), key=len)
        address = {"delegator": row["delegator"], "id": row["id"]}
        problems += _trail(row, await self._store.read("load_ledger_records", **address), counts)
        stored = {it["effect_key"] for it in await self._store.read("list_effects", **address)}
        problems += [
            f"the arguments of the effect {effect.key} are missing, so it cannot be undone"
            for effect in ledger.effects(row["state"], _AS_SAVED)
            if effect.key not in stored
        ]
        return problems

    def _budget(self, row: Row) -> None:
        name, currency = row["name"], row["budget_currency"]
        if currency is None:
            self._found("budget", name, "it is missing, and delegations count against it")
        elif currency != row["currency"]:
            self._found("budget", name, f"it is in {currency}, and has holds in {row['currency']}")
        else:
            self.counts["budget"] += 1
            for total in ("held", "spent", "written_off"):
                if (stored := row[total]) != (summed := row[f"sum_{total}"]):
                    sums = f"{stored} minor units, and its delegations add up to {summed}"
                    self._found("budget", name, f"its total {total} is {sums}")


def _gate_columns(view: gate.View) -> dict[str, Any]:
    columns = view._asdict()
    detail = columns.pop("detail")
    return columns | {"business_key": detail.get("key"), "budget": detail.get("budget")}


def _differences(row: Row, columns: Mapping[str, Any]) -> list[str]:
    return [
        f"its column {name} is {row[name]!r}, and its state says {value!r}"
        for name, value in columns.items()
        if row[name] != value
    ]


def _trail(row: Row, records: Iterable[Row], counts: Counter[str]) -> list[str]:
    lines = [str(record["line"]) for record in records]
    try:
        counts["audit_record"] += evidence.verify_trail(row["state"], "\n".join(lines))
    except HoldbackError as error:
        return [str(error)]
    # Inside a JSON string the quotes would be escaped, so this finds only the member.
    counts["signature"] += sum('"jws":"' in line for line in lines)
    return []
