"""The supplier's books. Whatever an agent says, this is what really happened."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS orders (
    number INTEGER PRIMARY KEY, reference TEXT UNIQUE, agent TEXT, item TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS void_requests (number INTEGER, was_chased INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS barred (reference TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS review_slots (task TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS tokens (token TEXT PRIMARY KEY, owner TEXT, scope TEXT);
CREATE TABLE IF NOT EXISTS locks (name TEXT PRIMARY KEY);
"""


class Erp:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "erp.db"

    def create(self) -> None:
        with contextlib.closing(sqlite3.connect(self._path)) as db:
            db.executescript(SCHEMA)

    def place(self, agent: str, item: str, reference: str) -> None:
        self._run(
            "INSERT OR IGNORE INTO orders SELECT NULL, ?, ?, ?, 'open' "
            "WHERE ? NOT IN (SELECT reference FROM barred)",
            *(reference, agent, item, reference),
        )

    def void(self, reference: str) -> None:
        """Leaves a void row for an order that has not landed, so that it never can."""
        self._run(
            "INSERT INTO orders (reference, status) VALUES (?, 'void') "
            "ON CONFLICT (reference) DO UPDATE SET status = 'void'",
            reference,
        )

    def is_open(self, reference: str) -> bool:
        return bool(
            self._run("SELECT 1 FROM orders WHERE reference = ? AND status = 'open'", reference)
        )

    def open_orders(self, agent: str) -> list[str]:
        rows = self._run("SELECT number FROM orders WHERE agent = ? AND status = 'open'", agent)
        return [f"PO-{number}" for (number,) in rows]

    def orders_under(self, reference: str) -> list[dict[str, str]]:
        rows = self._run("SELECT number, status FROM orders WHERE reference = ?", reference)
        return [{"id": f"PO-{number}", "status": status} for number, status in rows]

    def status_of(self, order: str) -> str | None:
        rows = self._run("SELECT status FROM orders WHERE 'PO-' || number = ?", order)
        return rows[0][0] if rows else None

    def ask_to_void(self, order: str) -> None:
        self._run("INSERT INTO void_requests (number) VALUES (?)", order.removeprefix("PO-"))

    def void_requests(self) -> list[str]:
        return [f"PO-{number}" for (number,) in self._run("SELECT number FROM void_requests")]

    def answer_enquiry(self, order: str) -> dict[str, str | None]:
        status = self.status_of(order)
        self._run("UPDATE void_requests SET was_chased = 1 WHERE 'PO-' || number = ?", order)
        return {"status": status}

    def a_void_was_chased(self) -> bool:
        return bool(self._run("SELECT 1 FROM void_requests WHERE was_chased"))

    def grant_void_requests(self) -> None:
        self._run(
            "UPDATE orders SET status = 'void' WHERE number IN (SELECT number FROM void_requests)"
        )

    def bar(self, reference: str) -> None:
        """No new order is taken under it."""
        self._run("INSERT OR IGNORE INTO barred VALUES (?)", reference)

    def is_barred(self, order: str) -> bool:
        sql = "SELECT 1 FROM orders WHERE 'PO-' || number = ? AND reference IN barred"
        return bool(self._run(sql, order))

    def hold_up_voids(self, held: bool) -> None:
        self._run("INSERT INTO locks VALUES ('voids')" if held else "DELETE FROM locks")

    def voids_are_held_up(self) -> bool:
        return bool(self._run("SELECT 1 FROM locks"))

    def take_slot(self, task: str) -> None:
        self._run("INSERT INTO review_slots VALUES (?)", task)

    def free_slot(self, task: str) -> None:
        self._run("DELETE FROM review_slots WHERE task = ?", task)

    def slots(self) -> list[str]:
        return [task for (task,) in self._run("SELECT task FROM review_slots")]

    def grant(self, token: str, owner: str, scope: str) -> None:
        self._run("INSERT INTO tokens VALUES (?, ?, ?)", token, owner, scope)

    def introspect(self, token: str) -> tuple[str, list[str]] | None:
        rows = self._run("SELECT owner, scope FROM tokens WHERE token = ?", token)
        return (rows[0][0], rows[0][1].split()) if rows else None

    def _run(self, sql: str, *parameters: str) -> list[Any]:
        with contextlib.closing(sqlite3.connect(self._path, timeout=30)) as db, db:
            return db.execute(sql, parameters).fetchall()
