"""Runs the example as it would be deployed: a threaded site, a prefork worker, and Redis."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import celery
import httpx
import pytest

from holdback.testing import FakeSupplier

HERE = Path(__file__).resolve().parent
BIN = Path(sys.executable).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def listening(port):
    while True:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        await asyncio.sleep(0.1)


class Payments(BaseHTTPRequestHandler):
    """A payment API that ignores repeated keys, and loses the answer to its second charge."""

    def do_GET(self):
        url, charges = urlsplit(self.path), self.server.charges
        if url.query:
            [reference] = parse_qs(url.query)["reference"]
            return self.answer([it for it in charges if it["reference"] == reference])
        self.answer(charges[int(url.path.split("/")[2])])

    def do_POST(self):
        charges = self.server.charges
        if self.path.endswith("/refund"):
            charges[int(self.path.split("/")[2])]["refunded"] = True
            return self.answer({})
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            charges.append(charge := asked | {"id": len(charges), "refunded": False})
        if charge["id"] != 1:
            self.answer(charge)

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def psp():
    with ThreadingHTTPServer(("127.0.0.1", 0), Payments) as server:
        server.charges, server.lock = [], threading.Lock()
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture
def start(tmp_path, psp):
    """Starts a program beside the store, and stops it when the test ends."""
    subprocess.run([BIN / "holdback", "keygen", tmp_path / "oversight.jwk"], check=True)
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    with contextlib.ExitStack() as running:

        def start(*command, **settings):
            env = os.environ | {"PYTHONPATH": path, "ACME_TOKEN": "t0k"} | settings
            env["PSP_URL"] = f"http://127.0.0.1:{psp.server_port}"
            process = running.enter_context(subprocess.Popen(command, cwd=tmp_path, env=env))
            running.callback(process.terminate)

        yield start


def command(folder, *arguments):
    program = [BIN / "holdback", "--json", "--store", folder / "holds.db", *arguments]
    return json.loads(subprocess.check_output(program))


def test_a_django_views_threads_share_a_budget_and_a_worker_undoes(start, tmp_path):
    async def story():
        port = free_port()
        async with asyncio.timeout(150), FakeSupplier() as acme:
            serve = ["runserver", f"127.0.0.1:{port}", "--noreload", "--settings", "web"]
            start(sys.executable, "-m", "django", *serve, ACME_URL=acme.url)
            await listening(port)
            async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=None) as site:
                keys = [f"req-{number}" for number in range(5)] * 2
                answers = await asyncio.gather(*(site.post(f"/orders/{key}") for key in keys))
            assert sorted(it.status_code for it in answers) == [200] * 8 + [409] * 2
            ids = {it.json()["id"] for it in answers if it.is_success}
            orders = [await acme.next_order() for _ in ids]
            assert len(orders) == len(acme.orders) == 4

            await asyncio.to_thread(command, tmp_path, "revoke", ids.pop())
            start(BIN / "holdback", "worker", "purchasing:gate")
            while (await asyncio.to_thread(command, tmp_path, "budget", "q4"))["held"] > 375000:
                await asyncio.sleep(0.5)
            assert len(acme.open_orders) == 3

    asyncio.run(story())
    assert command(tmp_path, "verify")["ok"]


def test_a_django_view_charges_once_and_the_worker_finds_a_lost_answer(start, psp, tmp_path):
    async def story():
        port = free_port()
        serve = ["runserver", f"127.0.0.1:{port}", "--noreload", "--settings", "web"]
        start(sys.executable, "-m", "django", *serve)
        async with asyncio.timeout(150):
            await listening(port)
            async with httpx.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=None) as site:
                answers = [(await site.post(f"/payments/{key}")).json() for key in "aab"]
            assert [it["outcome"] for it in answers] == ["completed", "completed", "pending"]
            start(BIN / "holdback", "worker", "purchasing:gate")
            while (await asyncio.to_thread(command, tmp_path, "budget", "q4"))["held"]:
                await asyncio.sleep(0.5)

    asyncio.run(story())
    assert [it["refunded"] for it in psp.charges] == [False, False]
    assert command(tmp_path, "budget", "q4")["spent"] == 2 * 9900
    assert command(tmp_path, "verify")["ok"]


def test_a_celery_workers_forks_order_once_and_take_back(start, psp, tmp_path):
    folder = Path(
        subprocess.check_output([HERE.parents[1] / "scripts/tool", "redis"], text=True)[:-1]
    )
    server = next(it for it in (folder / "redis-server", folder / "valkey-server") if it.exists())
    port = free_port()
    start(server, "--bind", "127.0.0.1", "--port", str(port), "--save", "")
    redis = f"redis://127.0.0.1:{port}"

    def run(task, keys):
        with celery.Celery(broker=redis, backend=redis) as app:
            sent = [app.send_task(f"tasks.{task}", [key]) for key in keys]
            return [it.get(timeout=120) for it in sent]

    async def story():
        await listening(port)
        async with FakeSupplier() as acme:
            # Each child is replaced after two tasks, so forks go on while the gate is in use.
            pool = ["--pool", "prefork", "--concurrency", "2", "--max-tasks-per-child", "2"]
            settings = {"CELERY_BROKER_URL": redis, "CELERY_RESULT_BACKEND": redis}
            worker = [sys.executable, "-m", "celery", "--app", "tasks", "worker", *pool]
            start(*worker, **settings, ACME_URL=acme.url)
            ids = await asyncio.to_thread(run, "order", ["a", "a", "b", "b"])
            assert ids[0] == ids[1] != ids[2] == ids[3]
            orders = [await acme.next_order(), await acme.next_order()]
            reasons = await asyncio.to_thread(run, "take_back", ["a", "b", "c"])
            assert reasons == ["compensated", "compensated", None]
            assert (acme.orders, acme.open_orders) == (orders, [])

            # The first deposit proves the search, which then finds the second.
            for key in "dde":
                await asyncio.to_thread(run, "pay_deposit", [key])
            assert await asyncio.to_thread(run, "take_back", "ed") == ["compensated"] * 2
            assert [it["refunded"] for it in psp.charges] == [True, True]

    asyncio.run(story())
    assert command(tmp_path, "budget", "q4")["held"] == 0
    assert command(tmp_path, "verify")["ok"]
