"""What a stored state says, as plain JSON. A time of 0 reads a state as of its last event."""

import contextlib
import json
import sqlite3

from holdback.core import gate, ledger, timeline

BUYER = "https://buyer.example"
YEAR_2100 = 4_102_444_800_000


def read_gate(state):
    later = gate.advance(state, YEAR_2100)
    reads = {
        "view": gate.inspect(state, 0)._asdict(),
        "timeline": timeline.row(state),
        "obligation_later": later.view.obligation,
        "due_later": sorted(action.kind for action in later.actions),
    }
    return json.loads(json.dumps(reads))


def read_ledger(state, home):
    effects = [effect._asdict() for effect in ledger.effects(state, 0)]
    return {"view": ledger.inspect(state, home, 0)._asdict(), "effects": effects}


def rows(store, query):
    with contextlib.closing(sqlite3.connect(store)) as db:
        return db.execute(query).fetchall()


def evidence_in(store):
    query = "SELECT line FROM holdback_records UNION ALL SELECT line FROM holdback_ledger_records"
    details = [json.loads(line)["detail"] for (line,) in rows(store, query)]
    return [{"jws": it["jws"], "jwk": it["jwk"]} for it in details if "jwk" in it]


def within(now, then):
    """`now`, less the members that objects have gained since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: within(value, then[name]) for name, value in now.items() if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now
