"""A supplier, driven by a buyer that is only a script."""

import contextlib
import json
import sqlite3
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx
import jwt
import pytest
from erp import Erp
from harness import PATIENCE, Supplier, until
from script import BUYER, URI, token

META = "holdback/compensation"
TASKS = "io.modelcontextprotocol/tasks"
OTHER = "https://other.example"
FULL, NARROW, STRANGER, RIVAL = token("send get reply"), token("send"), token(), token()


class Caller:
    """Speaks JSON-RPC to a supplier, with a bearer token."""

    def __init__(self, supplier, path=""):
        self.supplier, self.url = supplier, supplier.ready().url + path

    def post(self, method, params, bearer, headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"Authorization": f"Bearer {bearer}", **headers}
        return httpx.post(self.url, json=body, headers=headers, timeout=PATIENCE, trust_env=False)

    def envelope(self, id, **changes):
        opened = {"currency": "USD", "opened_at": "2026-01-01T00:00:00Z"}
        return (
            {"delegation": id, "delegator": BUYER, "ledger": self.extension["ledger"]}
            | opened
            | changes
        )

    def outcome(self, receipt):
        key = jwt.PyJWK(self.extension["keys"]["keys"][0])
        return jwt.decode(receipt, key, audience=BUYER, options={"verify_iat": False})["outcome"]


class A2a(Caller):
    def __init__(self, supplier):
        super().__init__(supplier)
        card = httpx.get(
            self.url + ".well-known/agent-card.json", timeout=PATIENCE, trust_env=False
        )
        [self.extension] = [it["params"] for it in card.json()["capabilities"]["extensions"]]

    def call(self, method, params, bearer=FULL):
        return self.post(method, params, bearer, {"A2A-Version": "1.0", "A2A-Extensions": URI})

    def send(self, text, id, bearer=FULL, wait=False, **changes):
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
        message["metadata"] = {URI: self.envelope(id, **changes)}
        params = {"message": message, "configuration": {"returnImmediately": not wait}}
        return self.call("SendMessage", params, bearer)

    def start(self, text, bearer=FULL):
        """Gives the task's id. The delegation's id is the text, as the ERP's item is."""
        return self.send(text, text, bearer).json()["result"]["task"]["id"]

    def state(self, task_id, among, bearer=FULL):
        def look():
            state = self.call("GetTask", {"id": task_id}, bearer).json()["result"]["status"][
                "state"
            ]
            return next((it for it in among if state == f"TASK_STATE_{it.upper()}"), None)

        return until(f"the task is one of {among}", look)

    def compensate(self, id):
        def ask():
            answer = self.send("undo", id, compensate=True).json()["result"]["message"]
            return answer["metadata"][URI].get("receipt")

        return self.outcome(until("there is a receipt", ask))


class Mcp(Caller):
    VERSION = "2026-07-28"

    def __init__(self, supplier):
        super().__init__(supplier, "mcp")
        tools = self.result(self.call("tools/list", {}))["tools"]
        [self.extension] = [it["_meta"][META] for it in tools if META in (it.get("_meta") or {})]

    def call(self, method, params, bearer=FULL, envelope=None):
        meta = {
            "io.modelcontextprotocol/protocolVersion": self.VERSION,
            "io.modelcontextprotocol/clientInfo": {"name": "script", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {"extensions": {TASKS: {}}},
        } | ({META: envelope} if envelope else {})
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": self.VERSION,
            "Mcp-Method": method,
        } | {"Mcp-Name": params[it] for it in ("name", "taskId") if it in params}
        return self.post(method, params | {"_meta": meta}, bearer, headers)

    def result(self, response):
        lines = [line for line in response.text.splitlines() if line.startswith("data:")]
        return json.loads(lines[-1][5:] if lines else response.text).get("result")

    def use(self, tool, item, **changes):
        params = {"name": tool, "arguments": {"item": item} if not changes else {}}
        result = self.result(
            self.call("tools/call", params, envelope=self.envelope(item, **changes))
        )
        if not result or "taskId" not in result:
            return result
        task = {"taskId": result["taskId"]}
        return until(
            "the task ends", lambda: self.result(self.call("tasks/get", task)).get("result")
        )


@pytest.fixture(scope="session")
def erp():
    with Erp() as erp:
        yield erp


def started(language, store, key, erp, **config):
    callers = {FULL: BUYER, NARROW: BUYER, RIVAL: OTHER} | config.pop("callers", {})
    scopes = {"send": ["send"], "get": ["get"], "reply": ["reply"]}
    return Supplier(language, store, key, erp, False, callers=callers, scopes=scopes, **config)


@pytest.fixture(scope="session")
def a2a(language, key, erp, tmp_path_factory):
    with started(language, tmp_path_factory.mktemp("a2a") / "effects.db", key, erp) as supplier:
        yield A2a(supplier)


@pytest.fixture(scope="session")
def mcp(language, key, erp, tmp_path_factory):
    store = tmp_path_factory.mktemp("mcp") / "effects.db"
    with started(language, store, key, erp, protocol="mcp") as supplier:
        yield Mcp(supplier)


@pytest.fixture
def start(language, key, erp, tmp_path):
    with contextlib.ExitStack() as running:
        store = tmp_path / "effects.db"
        yield lambda **config: A2a(
            running.enter_context(started(language, store, key, erp, **config))
        )


def item(word):
    return f"{word} {uuid.uuid4()}"


def test_revoked_work_is_undone_before_it_is_signed_for(a2a, erp):
    task_id = a2a.start(order := item("hang"))
    until("the order is placed", lambda: erp.events(order))
    a2a.call("CancelTask", {"id": task_id})
    assert a2a.compensate(order) == "compensated"
    assert erp.events(order) == ["place", "void"]


def test_work_that_arrives_behind_its_fence_is_rejected(a2a, erp):
    assert a2a.compensate(order := item("chairs")) == "no_compensation_required"
    assert a2a.state(a2a.start(order), ["rejected", "completed"]) == "rejected"
    assert erp.events(order) == []


def test_a_repeat_is_answered_with_the_first_task(a2a, erp):
    task_id = a2a.start(order := item("chairs"))
    assert a2a.start(order) == task_id
    a2a.state(task_id, ["completed"])
    assert erp.events(order) == ["place"]


def test_a_repeat_whose_first_task_is_lost_still_gets_its_id(start, erp):
    a2a = start()
    task_id = a2a.start(order := item("hang"))
    until("the order is placed", lambda: erp.events(order))
    a2a.supplier.kill()
    a2a.supplier.start()
    assert a2a.start(order) == task_id
    assert erp.events(order) == ["place"]


def test_a_stranger_gets_403(a2a, erp):
    assert a2a.send(order := item("chairs"), order, STRANGER).status_code == 403
    assert erp.events(order) == []


def test_a_caller_cannot_speak_for_another_delegator(a2a, erp):
    task_id = a2a.start(order := item("hang"))
    until("the order is placed", lambda: erp.events(order))
    assert a2a.send("undo", order, RIVAL, compensate=True).status_code == 403
    assert a2a.call("CancelTask", {"id": task_id}, RIVAL).json()["error"]["code"] == -32001
    assert erp.events(order) == ["place"]


@pytest.mark.parametrize(("word", "asking"), [("ask", "input_required"), ("auth", "auth_required")])
def test_only_a_caller_who_could_answer_is_asked(a2a, word, asking):
    assert a2a.state(a2a.start(item(word)), [asking, "failed"]) == asking
    assert a2a.state(a2a.start(item(word), NARROW), [asking, "failed"], NARROW) == "failed"


def test_the_callers_token_is_judged_as_it_was_on_arrival(start, erp, monkeypatch):
    # The supplier has to know the token when it starts, and nobody knows how long that takes.
    tokens = {
        time.time() + lasts: token("send get reply", lasts) for lasts in range(2, PATIENCE, 2)
    }
    a2a = start(callers=dict.fromkeys(tokens.values(), BUYER))
    ends_at = min(at for at in tokens if at > time.time() + 4)
    brief = tokens[ends_at]
    monkeypatch.setattr(erp, "paused", lambda: time.sleep(max(0, ends_at - time.time()) + 0.5))
    task_id = a2a.start(item("pause"), brief)
    assert a2a.state(task_id, ["input_required", "failed"], brief) == "input_required"


def test_a_handler_is_told_to_stop_when_its_lease_ends(start, erp):
    a2a = start(lease_ms=1000)
    stopped = len([entry for entry in erp.log if entry.event == "stopped"])
    a2a.start(item("stall"))
    until("it is stopped", lambda: len([it for it in erp.log if it.event == "stopped"]) > stopped)


def test_a_commit_is_reported_however_long_the_store_refuses_it(start, erp, tmp_path, monkeypatch):
    a2a, landed = start(), threading.Event()
    refuse = """CREATE TRIGGER down BEFORE UPDATE ON holdback_ledgers
        BEGIN SELECT RAISE(ABORT, 'down'); END"""

    def alter(statement):
        with contextlib.closing(sqlite3.connect(tmp_path / "effects.db", timeout=60)) as db:
            db.execute(statement)

    monkeypatch.setattr(erp, "in_flight", lambda item: (alter(refuse), landed.set()))
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(a2a.start, order := item("chairs"))
        assert landed.wait(PATIENCE)
        time.sleep(2)
        alter("DROP TRIGGER down")
    assert a2a.state(sending.result(), ["completed", "failed"]) == "completed"
    assert erp.events(order) == ["place"]


def test_a_guarded_tool_orders_once_and_is_undone(mcp, erp):
    order = item("chairs")
    for _ in range(2):
        assert mcp.use("order", order)["content"][0]["text"] == "ordered"

    def receipt():
        return mcp.use("holdback_compensate", order, compensate=True)["_meta"][META].get("receipt")

    assert mcp.outcome(until("there is a receipt", receipt)) == "compensated"
    assert erp.events(order) == ["place", "void"]


def test_delegated_work_for_a_tool_that_is_not_guarded_is_refused_before_it_runs(mcp, erp):
    result = mcp.use("unguarded", order := item("chairs"))
    assert result is None or result["isError"]
    assert erp.events(order) == []
