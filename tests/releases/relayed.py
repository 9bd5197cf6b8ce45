"""A gateway and its console: what they record, and how a test takes it up."""

import contextlib
import json
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from gateways import Gateway, command, until
from shop import Server
from stores import snapshot

SECRET = "s" * 32
SHOP = json.dumps([sys.executable, str(Path(__file__).with_name("mcp_shop.py"))])
REVISION = "2026-07-28"
CONFIG = """
callers.planner.token.env = "SECRET"
budgets.agents = { limit = "500.00 USD", approval_over = "200.00 USD" }
console = { listen = "127.0.0.1:0", alerts = { url = "HOOK", secret.env = "SECRET", every = "100ms" } }
upstreams.watched = { command = SHOP, mode = "observe" }

[upstreams.shop]
command = SHOP

[[upstreams.shop.recipes]]
name = "order"
tool = "order"
budget = "agents"
hold = "money(args.total, 'USD')"
key = "key"
timeout = "10s"
lease = "1m"
find = { tool = "find", args = "{'key': key}", orders = "result.orders" }
undo = [{ tool = "cancel", args = "{'id': order.id}" }]
verify = { tool = "get", args = "{'id': order.id}", undone = "!result.stands" }
"""  # noqa: E501

PAID = {"total": "30.00", "key": "paid"}
APPROVED = {"total": "300.00", "key": "approved"}
CUT_SHORT = {"total": "90.00", "key": "cut-short", "hang": True}


@contextlib.contextmanager
def running(folder, hook_status, store=None):
    """Gives the gateway, and the webhook to which its console posts."""
    with (hook := Server(lambda _: (hook_status, ""))).running():
        config = CONFIG.replace("SHOP", SHOP).replace("HOOK", hook.url)
        gateway = Gateway(config, folder, store=store, env={"SECRET": SECRET})
        try:
            yield gateway.start(), hook
        finally:
            gateway.kill()


def call(gateway, tool, arguments, upstream="shop"):
    meta = {"io.modelcontextprotocol/protocolVersion": REVISION}
    params = {"name": tool, "arguments": arguments, "_meta": meta}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"Authorization": f"Bearer {SECRET}", "MCP-Protocol-Version": REVISION}
    headers |= {"Mcp-Method": "tools/call", "Mcp-Name": tool}
    return gateway.request("POST", f"/{upstream}", json=request, headers=headers).json()["result"]


@contextlib.contextmanager
def signed_in(gateway):
    url, secret = re.search(r"(http://\S+)/welcome\?pass=(\S+)", gateway.output).groups()
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as person:
        assert person.post("/welcome", data={"pass": secret, "name": "Ann"}).status_code == 303
        yield person


def observed(gateway):
    return json.loads(command("report", gateway.path, "--json", env={"SECRET": SECRET}).stdout)


def orders_in(folder):
    return json.loads((folder / "orders.json").read_text())


def record(store):
    """Gives what a test needs beside the store. The gateway is killed with a call in flight."""
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as background:
        (folder := Path(name)).joinpath("orders.json").write_text("{}")
        with running(folder, hook_status=503) as (gateway, hook):
            paid = call(gateway, "order", PAID)
            call(gateway, "get", {"id": "order-1"}, upstream="watched")

            waiting = background.submit(call, gateway, "order", APPROVED)
            alert = until(lambda: hook.requests, "an alert")[0]
            _approve(gateway, json.loads(alert.body)["holds"][0]["id"])
            assert waiting.result()["structuredContent"]["stands"]

            beside = {"paid": paid, "alert": alert.headers["webhook-id"]}
            beside["observed"] = observed(gateway)
            background.submit(call, gateway, "order", CUT_SHORT)
            until(lambda: len(orders_in(folder)) == 3, "the shop to take the last order")
        snapshot(gateway.store, store)
        return beside | {"orders": orders_in(folder)}


def _approve(gateway, id):
    with signed_in(gateway) as person:
        review = person.get("/review", params={"action": "approve", "hold": id}).text
        form = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', review))
        assert person.post("/act", data=form).status_code == 303
