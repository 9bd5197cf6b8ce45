"""The downstream system's own records, and the audit. It reads the two stores as an outsider."""

import contextlib
import json
import sqlite3

from parties import HOLD

EXTENSION = "urn:holdback:compensation:v1"
RECORDS = {"holds": "holdback_records", "effects": "holdback_ledger_records"}


def recorded(times):
    """The audit trail folds repeats: it has the first four, the 8th, the 16th and so on."""
    return min(times, times.bit_length() + 1)


class Books:
    """The downstream system takes a key twice, and takes an order after its void."""

    def __init__(self, folder):
        self.folder = folder
        self.placed = []
        self.open = []
        self.sent = []

    def query(self, store, sql, *parameters):
        uri = f"file:{self.folder}/{store}.db?mode=ro"
        with contextlib.closing(sqlite3.connect(uri, timeout=60, uri=True)) as db:
            db.row_factory = sqlite3.Row
            return db.execute(sql, parameters).fetchall()

    def delegation(self):
        [row] = self.query("holds", "SELECT * FROM holdback_delegations")
        return row

    def events(self, store):
        rows = self.query(store, f"SELECT line FROM {RECORDS[store]}")
        return [json.loads(row["line"])["event"] for row in rows]

    def send(self, call):
        """A request is about to leave the buyer."""
        saved = self.query("holds", "SELECT id, request FROM holdback_requests")
        assert saved, f"{call['method']} was sent with nothing saved"
        if message := call["params"].get("message"):
            envelope = message["metadata"][EXTENSION]
            assert envelope["delegation"] == saved[0]["id"]
            event = "compensate_requested" if envelope.get("compensate") else "request_sent"
            if event == "request_sent":
                assert message["parts"] == json.loads(saved[0]["request"])["message"]["parts"]
        elif call["method"] == "CancelTask":
            event = "cancel_requested"
        else:
            return
        self.sent.append(event)
        owed = recorded(self.sent.count(event))
        assert owed <= self.events("holds").count(event), f"no {event} was saved"

    def place(self, key):
        intents = self.query("effects", "SELECT 1 FROM holdback_effects WHERE effect_key = ?", key)
        assert intents, "an order was attempted with no intent saved"
        assert self.delegation()["held"] == HOLD, "an order was placed with no hold"
        assert not self.placed, "the order was placed twice"
        self.placed.append(key)
        self.open.append(key)

    def void(self, key):
        assert "compensation_started" in self.events("effects"), "no undo was saved"
        if key in self.open:
            assert self.delegation()["held"] == HOLD, "the hold ended before the undo"
            self.open.remove(key)

    def is_open(self, key):
        return key in self.open

    def audit(self):
        """Checks the money against the orders, and gives the reason for the close."""
        row = self.delegation()
        [budget] = self.query("holds", "SELECT held, spent, written_off FROM holdback_budgets")
        assert row["obligation"] == "closed"
        assert not row["disputed"]
        expected = (HOLD, 0) if self.open else (0, HOLD)
        assert (row["spent"], row["released"]) == expected, f"the open orders are {self.open}"
        assert tuple(budget) == (0, row["spent"], 0)
        return row["reason"]
