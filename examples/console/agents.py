"""An agent that knows nothing of Holdback, calling a shop through the gateway."""

import asyncio
import contextlib
import json
import subprocess
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

import holdback

DELEGATOR = "https://agents.buyer.example"
UPSTREAM = """
[upstreams.{name}]
http = "{url}"
mode = "{mode}"

[[upstreams.{name}.recipes]]
name = "{name}"
request = "POST /orders"
budget = "agents"
hold = "money(args.total, 'USD')"
repeat_within = "{repeat_within}"
"""
CONFIG = f"""
store = "holds.db"
delegator = "{DELEGATOR}"
listen = "127.0.0.1:0"

[budgets.agents]
limit = "500.00 USD"
"""


class Shop(BaseHTTPRequestHandler):
    """It answers an order that is marked `slow` only after its client has given up."""

    def do_POST(self) -> None:
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        time.sleep(1 if order.get("slow") else 0)
        body = json.dumps(order | {"id": f"T-{time.monotonic_ns() % 10**6}"}).encode()
        self.send_response_only(201)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def call_through_the_gateway(binary: Path, directory: Path) -> None:
    with _gateway(binary, directory) as url, httpx.Client(base_url=url, trust_env=False) as agent:
        with contextlib.suppress(httpx.ReadTimeout):
            ticket = {"item": "Train ticket to York", "total": "86.00", "slow": True}
            agent.post("/travel/orders", json=ticket, timeout=httpx.Timeout(60, read=0.5))
        for item, total in [("toner", "64.00"), ("toner", "64.00"), ("a projector", "890.00")]:
            agent.post("/market/orders", json={"item": item, "total": total}, timeout=60)
        agent.post("/market/subscriptions", json={"plan": "gold"}, timeout=60)
        asyncio.run(_until_uncollected(directory / "holds.db"))


async def _until_uncollected(store: Path) -> None:
    gate = holdback.Gate(store, delegator=DELEGATOR)
    async with asyncio.timeout(120):
        while not [it async for it in gate.delegations(needs_person=True)]:
            await asyncio.sleep(0.1)
    await gate.close()


@contextlib.contextmanager
def _gateway(binary: Path, directory: Path) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as shop:
        threading.Thread(target=shop.serve_forever, args=[0.05], daemon=True).start()
        url = f"http://127.0.0.1:{shop.server_port}"
        config = directory / "gateway.toml"
        config.write_text(
            CONFIG
            + UPSTREAM.format(name="travel", url=url, mode="enforce", repeat_within="1s")
            + UPSTREAM.format(name="market", url=url, mode="observe", repeat_within="10m")
        )
        with subprocess.Popen([binary, "run", config], stderr=subprocess.PIPE) as gateway:
            try:
                logged = map(json.loads, gateway.stderr or ())
                yield next(line["url"] for line in logged if line["message"] == "listening")
            finally:
                gateway.terminate()
                shop.shutdown()
