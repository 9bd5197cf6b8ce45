"""A buyer that is a stock client behind `holdback-gateway`. It speaks as `../README.md` says.

The client orders, answers and cancels. The store is read, and ruled on, by an SDK's gate that has
no worker, no recipe and no credentials, so whatever reaches a supplier is the gateway's doing.
"""

import contextlib
import functools
import json
import sqlite3
import sys
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import clients
from running import Refused, Running, issuer_of

import holdback
import holdback.sync

config = json.loads(sys.argv[1])
CODES = {"over_budget": "budget_exceeded", "invalid": "invalid_input"}
# Most cases agree on no more, so that their order needs no restart.
USUAL = {"hold": "10.00 USD"}


class Buyer:
    def __init__(self) -> None:
        self._gateway = Running(config)
        self._heard: dict[str, Future[list[Any]]] = {}

    @functools.cached_property
    def _oversight(self) -> holdback.SigningKey:
        return holdback.SigningKey.load(config["oversight"])

    @functools.cached_property
    def _gate(self) -> holdback.sync.Gate:
        return holdback.sync.Gate(config["store"], delegator="https://buyer.example")

    @property
    def _url(self) -> str:
        return f"{self._gateway.url}/{self._gateway.name}"

    def set_budget(self, name: str, limit: str) -> None:
        self._gateway.change(budgets=self._gateway.plan["budgets"] | {name: limit})

    def connect(
        self, url: str, headers: dict[str, str] | None = None, mcp: bool = False, **options: Any
    ) -> None:
        if isinstance(options.get("token"), dict):
            client = {"client_id": "buyer", "client_secret": self._gateway.secret("secret")}
            options["oauth"] = client | {"token_url": issuer_of(options.pop("token"))}
        for name in options.keys() & {"token", "control_token"}:
            options[name] = self._gateway.secret(options[name])
        self._gateway.change(upstream={"mcp" if mcp else "a2a": url} | options, terms=USUAL)
        if mcp:
            self._session = clients.shake_hands(self._url)
        else:
            self._agent = clients.A2a(self._url, headers or {})

    def delegate(self, key: str, url: str, **terms: Any) -> str:
        if "tool" in terms:
            call = (terms.pop("tool"), terms.pop("arguments"), self._session)
            return self._order(key, terms, lambda: clients.call_tool(self._url, *call))
        if url != (self._gateway.plan["upstream"] or {}).get("a2a"):
            self.connect(url)
        if "data" in terms:
            terms["message"] = {"parts": [{"data": json.loads(terms.pop("data"))}]}
        message = terms.pop("message", None) or {"parts": [{"text": terms.pop("text")}]}
        message |= {"messageId": key, "metadata": {"requisition": key}}
        return self._order(key, terms, lambda: self._agent.send(self._url, message))

    def perform(self, key: str, request: Any, settle: str = "", **terms: Any) -> str:
        subject = request | {"requisition": key, "manual": settle == "manual"}

        def post() -> list[Any]:
            body = {"subject": subject, "key": key}
            return [clients.HTTP.post(f"{self._url}/call", json=body).text]

        return self._order(key, terms, post, upstream={"http": config["recipe"]["url"]})

    def _order(self, key: str, terms: Any, send: Callable[[], list[Any]], **more: Any) -> str:
        """Returns once the send has had an outcome. The gateway keeps a client waiting for longer,
        while it looks for a lost answer."""
        self._gateway.change(terms=terms, **more)
        heard = self._heard[key] = Future()

        def run() -> None:
            try:
                heard.set_result(send())
            except Exception as error:
                heard.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        while not heard.done() and not (self._row(key) or {}).get("last_error"):
            time.sleep(0.02)
        if row := self._row(key):
            return str(row["id"])
        [error] = clients.members(heard.result(), "error")
        [reason] = [it["reason"] for it in clients.members(error, "metadata")]
        is_divergence = reason == "not_allowed" and "scope" in error["message"]
        code = "capability_scope_divergence" if is_divergence else CODES.get(reason, reason)
        raise Refused(code, error["message"])

    def _row(self, key: str) -> dict[str, Any] | None:
        """A tool's arguments have no room for a requisition, and no case calls two tools."""
        is_tool = "mcp" in self._gateway.plan["upstream"]
        supplier = self._gateway.plan["upstream"].get("mcp")
        sql = (
            "SELECT id, task_id, last_error FROM holdback_delegations JOIN holdback_requests "
            f"USING (id) WHERE {'supplier = ?' if is_tool else 'instr(request, ?)'} "
            "AND (NOT ? OR reason IS NOT 'never_started') ORDER BY opened_at DESC"
        )
        with contextlib.closing(sqlite3.connect(config["store"], timeout=60)) as db:
            db.row_factory = sqlite3.Row
            mark = supplier or f'"requisition":{json.dumps(key)}'
            row = db.execute(sql, [mark, is_tool]).fetchone()
        return row and dict(row)

    def _delegation(self, key: str) -> holdback.sync.Delegation:
        row = self._row(key)
        assert row, f"the store has no {key}"
        return self._gate.get(row["id"])

    def view(self, key: str) -> dict[str, Any]:
        view = self._delegation(key).view
        names = "task task_id obligation reason held spent last_error basis disputed"
        shown = {name: getattr(view, name) for name in names.split()}
        return shown | {"escalation": view.detail.get("escalation")}

    def revoke(self, key: str) -> None:
        """An agent cancels its task. Where it has none, it is the operator who revokes."""
        delegation = self._delegation(key)
        if "a2a" in self._gateway.plan["upstream"] and delegation.view.task_id:
            self._agent.cancel(self._url, delegation.view.task_id)
        else:
            delegation.revoke()

    def answer(self, key: str, text: str) -> None:
        message = {"messageId": str(uuid.uuid4()), "taskId": self.view(key)["task_id"]}
        self._heard[key] = Future()
        self._heard[key].set_result(
            self._agent.send(self._url, message | {"parts": [{"text": text}]})
        )

    def rule(self, key: str, verdict: str) -> None:
        self._delegation(key).rule(verdict, by="operator", reason="checked", signer=self._oversight)

    def settled(self, key: str, timeout: int | None = None) -> str:
        give_up = time.monotonic() + (timeout or float("inf")) / 1000
        while not (reason := self.view(key)["reason"]):
            if time.monotonic() > give_up:
                raise Refused("compensation_unconfirmed", str(self._delegation(key).explain()))
            time.sleep(0.05)
        return str(reason)

    def result(self, key: str) -> list[str]:
        heard = self._heard[key].result()
        if "a2a" in self._gateway.plan["upstream"]:
            heard = self._agent.finish(self._url, self.view(key)["task_id"], heard)
        return list(clients.members(heard, "text"))

    def obey(self, id: int, do: str, **fields: Any) -> None:
        try:
            say(id=id, ok=getattr(self, do)(**fields))
        except Exception as error:
            say(id=id, error=getattr(error, "code", "other"), message=repr(error))


def say(**answer: Any) -> None:
    sys.stdout.write(json.dumps(answer) + "\n")
    sys.stdout.flush()


buyer = Buyer()
say(id=0)
for line in sys.stdin:
    threading.Thread(target=buyer.obey, kwargs=json.loads(line), daemon=True).start()
