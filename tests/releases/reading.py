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
