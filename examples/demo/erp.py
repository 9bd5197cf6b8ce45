"""The supplier's books. Whatever an agent says, this is what really happened."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS orders (
    number INTEGER PRIMARY KEY, reference TEXT UNIQUE, agent TEXT, item TEXT, status TEXT);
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
            "INSERT OR IGNORE INTO orders VALUES (NULL, ?, ?, ?, 'open')", reference, agent, item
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
