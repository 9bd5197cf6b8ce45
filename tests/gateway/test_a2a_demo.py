"""The demo's first two failures, against the demo's own supplier, with a stock client."""

import base64
import importlib.util
import json
import re
import subprocess
import sys
import time

import pytest
from a2a.utils.errors import A2AError
from a2a_client import Agent, state
from a2a_setup import money, settles
from gateways import DELEGATOR, ROOT, until

import holdback

DEMO = ROOT / "examples/demo"
READ, WRITE = "a2a.tasks:read", "a2a.tasks:write"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("demo")


@pytest.fixture(scope="module")
def erp(directory):
    spec = importlib.util.spec_from_file_location("demo_erp", DEMO / "erp.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    erp = module.Erp(directory)
    erp.create()
    return erp


@pytest.fixture(scope="module")
def supplier(directory, erp):
    holdback.SigningKey.generate().save(directory / "supplier.jwk")
    command = [sys.executable, DEMO / "supplier.py", directory, "0"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


def mint(erp, *scopes):
    claims = {"scope": " ".join(scopes), "exp": time.time_ns() // 10**9 + 3600}
    parts = [json.dumps(it).encode() for it in ({"alg": "HS256"}, claims, time.time_ns())]
    token = b".".join(base64.urlsafe_b64encode(it).rstrip(b"=") for it in parts).decode()
    erp.grant(token, DELEGATOR, claims["scope"])
    return {"ACME_TOKEN": token}


def config(url, skill):
    [example] = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/gateway-a2a.md").read_text(), re.S)
    return example.replace("https://acme.example", url).replace("procure", skill)


def test_canceled_frees_nothing_until_the_supplier_has_signed(start_gateway, erp, supplier):
    gateway = start_gateway(config(f"{supplier}/guarded", "procure"), env=mint(erp, READ, WRITE))
    agent = Agent(f"{gateway.url}/acme")
    card = gateway.request("GET", "/acme/.well-known/agent-card.json")
    assert "urn:holdback" not in card.text
    assert READ not in card.text

    erp.hold_up_voids(True)
    task = agent.send("40 chairs", at_once=True)
    until(lambda: erp.open_orders("guarded"))
    assert state(agent.cancel(task["id"])) == "canceled"
    gateway.restart()
    with pytest.raises(A2AError, match=r"furniture.*ordered nothing"):
        agent.send("40 chairs, today")
    assert (len(erp.open_orders("guarded")), money(gateway)) == (1, (125000, 0))

    erp.hold_up_voids(False)
    settles(gateway, 0)
    assert (gateway.holds()[0]["reason"], erp.open_orders("guarded")) == ("compensated", [])
    assert state(agent.send("40 chairs, today")) == "completed"
    settles(gateway, 125000)
    assert len(erp.open_orders("guarded")) == 1


def test_a_token_that_could_not_finish_a_task_starts_none(start_gateway, erp, supplier):
    gateway = start_gateway(config(f"{supplier}/review", "code-review"), env=mint(erp, WRITE))
    agent = Agent(f"{gateway.url}/acme")
    with pytest.raises(A2AError, match=f"{READ}.*ordered nothing"):
        agent.send("Review the release")
    assert (erp.slots(), gateway.holds()) == ([], [])

    gateway.env = mint(erp, READ, WRITE)
    gateway.restart()
    task = agent.send("Review the release")
    assert (state(task), erp.slots()) == ("input_required", [task["id"]])
    assert state(agent.send("main", taskId=task["id"], contextId=task["contextId"])) == "completed"
    settles(gateway, 125000)
    assert erp.slots() == []
