"""Runs the command in this process, and builds stores for it to work on."""

import asyncio
import base64
import contextlib
import io
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import pytest

import holdback
from holdback._cli import main
from holdback._clock import SystemClock
from holdback._host import Access, Host, failed
from holdback.core import evidence
from holdback.testing import FakeClock

ROOT = Path(__file__).resolve().parents[3]
BUYER = "https://buyer.example"
ACME = "https://acme.example"
HOUR = 3_600_000
EXTENSION = "urn:holdback:compensation:v1"
_DONE = {"handled": {"returned": {"value": "null"}}}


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


class Side:
    """A store, written by the engine as it is under an SDK. Its actions are answered here."""

    def __init__(self, location):
        self.location = location

    async def run(self, *args):
        return await arun(*args, "--store", self.location)

    async def execute(self, sql):
        """Changes the store behind Holdback's back."""
        async with self.process() as host:
            statement = {"name": "", "sql": sql, "parameters": [], "guard": False}
            await host.store.commit({"sql": [statement]})

    async def row(self, table, id):
        async with self.process() as host:
            sql = f"SELECT * FROM holdback_{table} WHERE id = '{id}'"
            [row] = await host.store.read({"sql": {"name": "", "sql": sql, "parameters": []}})
            return dict(row)

    @contextlib.asynccontextmanager
    async def process(self, config=None, ago=0, **options):
        """One that ran `ago`, and ended when it had nothing left in flight."""
        host = Host(self.location, config, clock=FakeClock(SystemClock().now() - ago), **options)
        try:
            yield host
            while running := list(host.tasks.commands.values()):
                await asyncio.wait(running)
        finally:
            await host.close()


class Buyer(Side):
    def __init__(self, location, directory):
        super().__init__(location)
        self.supplier_key = holdback.SigningKey.generate(kid="supplier-1")
        self.oversight = directory / "oversight.jwk"
        self.oversight_key = holdback.SigningKey.generate(kid="oversight-1")
        self.oversight_key.save(self.oversight)
        self._cards = {}

    async def open(
        self, id, *, hold="1250.00 USD", supplier=ACME, plain=False, task="WORKING", ago=0, **terms
    ):
        """A delegation whose task `t-<id>` is in that state."""
        params = {"issuer": supplier}
        if not plain:
            params |= {"ledger": "l-1", "keys": {"keys": [self.supplier_key.public_jwk]}}
        interface = {"url": f"{ACME}/rpc", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        capabilities = {"extensions": [{"uri": EXTENSION, "params": params}]}
        self._cards[id] = {"supportedInterfaces": [interface], "capabilities": capabilities}
        async with self._connected(id, task, ago) as (host, connection):
            message, terms = '{"parts":[{"text":"40 chairs"}]}', terms | {"id": id, "hold": hold}
            delegate = {"connection": connection, "message": message, "terms": terms}
            await host.run({"buyer": {"delegate": delegate}}, access=Access())

    async def cancel(self, id, ago=0):
        """Its task is cancelled, and the request to compensate gets no answer."""
        async with self._connected(id, "CANCELED", ago) as (host, _):
            await host.run({"buyer": {"revoke": {"id": id}}})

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
        async with self.process(ago=ago) as host:
            await host.run({"buyer": {"present": {"id": id, "jws": self.receipt(id, **claims)}}})

    async def view(self, id):
        return (await self.run("show", id, "--json")).json

    @contextlib.asynccontextmanager
    async def _connected(self, id, state, ago):
        async def answer(_, http):
            request = json.loads(http["body"])
            if '"compensate"' in http["body"]:
                return failed("other", "ReadError")
            task = {"id": f"t-{id}", "contextId": "c", "status": {"state": f"TASK_STATE_{state}"}}
            result = {"task": task} if request["method"] == "SendMessage" else task
            body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
            return {"response": {"status": 200, "headers": [], "body": body}}

        oversight = json.dumps({"keys": [self.oversight_key.public_jwk]})
        config = {"gate": {"delegator": BUYER, "oversight": oversight}}
        async with self.process(config, ago, actions={"http": answer}) as host:
            connect = {"to": {"a2a": {"url": ACME, "card": json.dumps(self._cards[id])}}}
            connected = await host.run({"buyer": {"connect": connect}}, access=Access())
            yield host, connected["connection"]


class Seller(Side):
    """Each piece of work has one effect."""

    def __init__(self, location):
        super().__init__(location)
        self.key = holdback.SigningKey.generate()

    async def ledger_id(self):
        return json.loads((await self._ask("advertise"))["entry"])["params"]["ledger"]

    async def order(self, id, *, ago=0, committed=True, arguments='{"chairs":40}'):
        """Gives the effect's key."""
        envelope, keys = await self._envelope(id, ago), []

        def apply(handler):
            keys.append(handler["key"])
            return _DONE if committed else failed("other", "ReadError")

        admitted = await self._ask(
            "admit", ago=ago, delegator=BUYER, envelope=envelope, task_id=f"t-{id}"
        )
        effect = {"work": admitted["work"], "kind": "purchase_order", "arguments": arguments}
        with contextlib.nullcontext() if committed else pytest.raises(holdback.HoldbackError):
            await self._ask("effect", ago=ago, handle=apply, **effect, lease=HOUR)
        return keys[0]

    async def completed(self, id, ago=0):
        await self.order(id, ago=ago)
        await self._ask("publish", ago=ago, work={"delegator": BUYER, "id": id}, state="completed")

    async def compensate(self, id, undo="done", ago=0, opened_ago=0):
        """Gives the receipt's claims."""
        outcome = _DONE if undo == "done" else {"handled": {undo: {}}}
        envelope = await self._envelope(id, opened_ago, compensate=True)
        asked = {"delegator": BUYER, "envelope": envelope}
        reply = await self._ask("compensate", ago=ago, handle=lambda _: outcome, **asked)
        receipt = json.loads(reply["answer"])["receipt"]
        return evidence.verify(receipt, self.key.public_jwk)["claims"]

    async def work(self):
        """One pass of the supplier's worker."""
        async with self._server(0, lambda _: _DONE) as host:
            await host.run_due()

    async def _envelope(self, id, ago, **more):
        opened_at = (datetime.now(UTC) - timedelta(milliseconds=ago)).isoformat()
        envelope = {"delegation": id, "delegator": BUYER, "currency": "USD", "opened_at": opened_at}
        return json.dumps(envelope | {"ledger": await self.ledger_id(), **more})

    async def _ask(self, command, *, ago=0, handle=None, **arguments):
        async with self._server(ago, handle) as host:
            return await host.run({"supplier": {command: arguments}})

    def _server(self, ago, handle):
        async def perform(_, handler):
            return handle(handler)

        ledger = {"issuer": ACME, "key": json.dumps(self.key.public_jwk), "answer_within": 60_000}
        return self.process({"ledger": ledger}, ago, signer=self.key, actions={"handler": perform})


def base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
