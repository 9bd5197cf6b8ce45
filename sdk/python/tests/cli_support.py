"""Runs the command in this process, and builds stores for it to work on."""

import asyncio
import base64
import contextlib
import io
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import holdback
from holdback._cli import main
from holdback._clock import SystemClock
from holdback._gate.book import Book
from holdback._keys import sign_jws
from holdback._ledger.book import Address
from holdback._ledger.book import Book as LedgerBook
from holdback._store import Database
from holdback.core import evidence, gate, ledger
from holdback.store import Statement
from holdback.testing import FakeClock

ROOT = Path(__file__).resolve().parents[3]
BUYER = "https://buyer.example"
ACME = "https://acme.example"
HOUR = 3_600_000


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run(*args):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as exit:
            code = exit.code
    return Ran(code, out.getvalue(), err.getvalue())


async def arun(*args):
    """From a test whose loop is running: the command starts its own."""
    return await asyncio.to_thread(run, *args)


class Buyer:
    """A buyer's store, written as the SDK writes it. Nothing is sent: replies are made up."""

    def __init__(self, location, directory):
        self.location = location
        self.db = Database(location)
        self.supplier_key = holdback.SigningKey.generate(kid="supplier-1")
        self.oversight = directory / "oversight.jwk"
        self.oversight_key = holdback.SigningKey.generate(kid="oversight-1")
        self.oversight_key.save(self.oversight)

    async def run(self, *args):
        return await arun(*args, "--store", self.location)

    async def open(self, id, *, hold="1250.00 USD", supplier=ACME, ago=0, plain=False, **options):
        """A delegation whose task `t-<id>` is working."""
        options["oversight_keys"] = {"keys": [self.oversight_key.public_jwk]}
        if not plain:
            keys = {"keys": [self.supplier_key.public_jwk]}
            options |= {"cooperative": True, "ledger": "l-1", "supplier_keys": keys}
        amount = holdback.Money(hold)
        terms = gate.Terms(
            *("a2a", "https://acme.example/rpc", BUYER, supplier, "procurement"),
            *(amount.minor_units, amount.currency, options, id),
        )
        await self._book(ago).open(terms, "{}")
        await self.reply(id, "send", "WORKING", ago=ago)

    async def apply(self, id, event, ago=0):
        return await self._book(ago).apply(id, event)

    async def reply(self, id, to, state, ago=0):
        task = {"id": f"t-{id}", "contextId": "c", "status": {"state": f"TASK_STATE_{state}"}}
        body = {"jsonrpc": "2.0", "id": 1, "result": {"task": task} if to == "send" else task}
        outcome = gate.Outcome(to, 200, json.dumps(body))
        await self.apply(id, lambda state, now: gate.reply(state, outcome, now), ago)

    async def cancel(self, id, ago=0):
        await self.apply(id, lambda state, now: gate.revoke(state, None, now), ago)
        await self.apply(id, gate.advance, ago)
        await self.reply(id, "cancel", "CANCELED", ago)

    async def fail(self, id, to, why, ago=0):
        outcome = gate.Outcome(to, None, why)
        await self.apply(id, lambda state, now: gate.reply(state, outcome, now), ago)

    def receipt(self, id, key=None, effect=None, **claims):
        key = key or self.supplier_key
        effect = {"key": f"po-{id}", "kind": "purchase_order", "status": "undone"} | (effect or {})
        header = {"alg": "EdDSA", "kid": key.public_jwk["kid"], "typ": "holdback-receipt+jwt"}
        usual = {"iss": ACME, "aud": BUYER, "sub": id, "iat": 1, "seq": 1, "task": f"t-{id}"}
        claims = usual | {"outcome": "compensated", "effects": [effect]} | claims
        signed = ".".join(base64url(json.dumps(part).encode()) for part in (header, claims))
        return f"{signed}.{base64url(key.sign(signed.encode()))}"

    async def undo(self, id, ago=0, **claims):
        await self.cancel(id, ago)
        jws = self.receipt(id, **claims)
        await self.apply(id, lambda state, now: gate.present(state, jws, now), ago)

    async def view(self, id):
        return gate.inspect((await self._book(0).load(id))["state"], SystemClock().now())

    def _book(self, ago):
        return Book(self.db, FakeClock(SystemClock().now() - ago))


class Seller:
    """A supplier's store, stepped by hand. Each piece of work has one effect."""

    def __init__(self, location):
        self.location = location
        self.db = Database(location)
        self.key = holdback.SigningKey.generate()

    async def run(self, *args):
        return await arun(*args, "--store", self.location)

    async def home(self):
        return await self._book(0).home()

    async def message(self, id, ago=0, **more):
        opened_at = datetime.now(UTC) - timedelta(milliseconds=ago)
        envelope = {"delegation": id, "delegator": BUYER, "currency": "USD", **more}
        envelope |= {"ledger": (await self.home()).ledger, "opened_at": opened_at.isoformat()}
        return ledger.Message(BUYER, json.dumps(envelope), None if more else f"t-{id}")

    async def apply(self, id, function, *args, ago=0, extra=None):
        def event(state, home, now):
            return function(state, home, *args, now)

        return await self._book(ago).apply(Address(BUYER, id), event, extra)

    async def order(self, id, *, ago=0, committed=True, arguments='{"chairs":40}'):
        """Gives the effect's key."""
        await self.apply(id, ledger.admit, await self.message(id, ago), ago=ago)

        def stored(step):
            row = {"delegator": BUYER, "id": id, "kind": "purchase_order", "arguments": arguments}
            return [("insert_effect", row | {"effect_key": step.actions[0].detail["key"]})]

        intent = ledger.Intent("purchase_order", arguments, lease_ms=HOUR)
        [attempt] = (await self.apply(id, ledger.begin, intent, ago=ago, extra=stored)).step.actions
        if committed:
            await self.apply(id, ledger.report, attempt.ticket, True, ago=ago)
        return attempt.detail["key"]

    async def completed(self, id, ago=0):
        await self.order(id, ago=ago)
        await self.apply(id, ledger.complete, ago=ago)

    async def compensate(self, id, undo="done", ago=0, opened_ago=0):
        """Gives the receipt's claims."""
        message = await self.message(id, opened_ago, compensate=True)
        saved = await self.apply(id, ledger.fence, message, ago=ago)
        return await self.work(id, saved.due, undo, ago)

    async def work(self, id, due=(), undo="done", ago=0):
        """Does what the supplier's worker would, and gives the receipt's claims."""
        advanced = await self.apply(id, self._book(ago).advance, ago=ago)
        view, due = advanced.step.view, [*due, *advanced.step.actions]
        while due:
            action = due.pop()
            result, options = undo if action.kind == "undo" else "done", None
            if action.kind == "sign":
                options = {"jws": await sign_jws(self.key, action.detail["input"])}
            outcome = ledger.Outcome(action.ticket, result, options)
            saved = await self.apply(id, ledger.reply, outcome, ago=ago)
            view, due = saved.step.view, due + saved.due
        return evidence.verify(json.loads(view.answer)["receipt"], self.key.public_jwk)["claims"]

    def _book(self, ago):
        return LedgerBook(self.db, FakeClock(SystemClock().now() - ago), ACME, self.key, None)


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


async def execute(db, sql):
    """Changes a store behind Holdback's back."""
    await db.store.write([Statement("tamper", sql, {}, False)])
