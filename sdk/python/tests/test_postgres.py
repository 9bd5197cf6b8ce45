"""PostgreSQL as it is deployed: behind a pooler, across a network, and named by libpq's URLs."""

import asyncio
import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import holdback
from holdback._store import postgres
from holdback.testing import FakeSupplier


@pytest.fixture
async def pooled_url(postgres_url, until):
    """PgBouncer in transaction mode, with fewer server connections than a gate has."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "this test needs pgbouncer"
    server = urlsplit(postgres_url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        settings = Path(directory, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user={server.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
            "server_round_robin = 1\n"
        )
        # It refuses to run as root.
        user = ["--user", "nobody"] if os.getuid() == 0 else []
        pooler = subprocess.Popen([program, "--quiet", *user, settings])
        try:
            await until(lambda: is_listening(port))
            yield postgres_url.replace(f":{server.port}/", f":{port}/")
        finally:
            pooler.kill()
            pooler.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Network:
    """Relays connections to the server, until those that are open are made to go silent."""

    def __init__(self, port):
        self.port = port
        self.silent = set()
        self.silence_after = None
        self.writers = []

    def go_silent(self):
        self.silent.update(self.writers)

    async def relay(self, reader, writer):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers += [writer, to_server]
        await asyncio.gather(self._pump(reader, to_server), self._pump(from_server, writer))

    async def _pump(self, reader, writer):
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(65536):
                if self.silence_after and self.silence_after in data:
                    self.silence_after = None
                    self.go_silent()
                if writer not in self.silent:
                    writer.write(data)
        if writer not in self.silent:
            writer.close()


@pytest.fixture
async def network(postgres_url, monkeypatch):
    monkeypatch.setattr(postgres, "_TIMEOUT_SECONDS", 3.0)
    network = Network(urlsplit(postgres_url).port)
    relay = await asyncio.start_server(network.relay, "127.0.0.1", 0)
    port = relay.sockets[0].getsockname()[1]
    network.url = postgres_url.replace(f":{network.port}/", f":{port}/")
    yield network
    relay.close()
    for writer in network.writers:
        writer.close()


async def test_gates_work_through_a_pooler_in_transaction_mode(new_gate, pooled_url):
    gates = [new_gate(pooled_url) for _ in range(2)]
    await asyncio.gather(*(gate.set_budget("q4", "80.00 USD") for gate in gates))
    async with FakeSupplier() as fake, gates[0].running(), gates[1].running():
        suppliers = [await gate.connect(fake.url) for gate in gates]
        asked = (it.delegate("a chair", hold="10.00 USD", budget="q4") for it in suppliers * 4)
        orders = await asyncio.gather(*asked)
        await asyncio.gather(*(order.revoke() for order in orders))
        assert [(await order.settled(60)).released for order in orders] == [1000] * 8
        assert str((await gates[0].budget("q4")).available) == "80.00 USD"


@pytest.mark.parametrize(
    "parameters",
    [
        "connect_timeout=10",
        "sslmode=prefer&channel_binding=prefer&gssencmode=disable",
        "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3",
        "tcp_user_timeout=9000&application_name=buyer&options=-c%20statement_timeout%3D60000",
    ],
)
async def test_libpqs_parameters_are_taken(new_gate, postgres_url, parameters, caplog):
    gate = new_gate(f"{postgres_url}?{parameters}")
    await gate.set_budget("q4", "1.00 USD")
    assert (str((await gate.budget("q4")).limit), caplog.text) == ("1.00 USD", "")


async def test_a_demand_that_the_driver_cannot_enforce_is_logged(new_gate, postgres_url, caplog):
    await new_gate(f"{postgres_url}?channel_binding=require").set_budget("q4", "1.00 USD")
    assert "cannot enforce channel_binding" in caplog.text


async def test_the_worker_recovers_when_its_connections_go_silent(new_gate, postgres_url, network):
    worker = new_gate(network.url)
    async with FakeSupplier() as fake, worker.running():
        acme = await worker.connect(fake.url, updates="poll")
        orders = await asyncio.gather(*(acme.delegate("a", hold="1.00 USD") for _ in range(8)))
        network.go_silent()

        elsewhere = await new_gate(postgres_url).get(orders[0].id)
        await elsewhere.revoke()
        assert (await elsewhere.settled(60)).released == 100


async def test_a_commit_that_goes_silent_fails_and_frees_its_locks(new_gate, network, until):
    gate = new_gate(network.url)
    await gate.set_budget("q4", "1.00 USD")
    network.silence_after = b"COMMIT\0"
    with pytest.raises(ConnectionError, match="did not answer"):
        await gate.set_budget("q4", "2.00 USD")

    async def can_write():
        with contextlib.suppress(ConnectionError):
            return await gate.set_budget("q4", "3.00 USD") is None

    await until(can_write)
    assert (await gate.budget("q4")).limit == holdback.Money("3.00 USD")
