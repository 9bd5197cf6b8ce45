import asyncio
import contextlib
import inspect
import itertools
import subprocess
import tempfile
from pathlib import Path

import asyncpg
import pytest

import holdback

ROOT = Path(__file__).resolve().parents[3]


class Postgres:
    """A throwaway server on loopback."""

    def __init__(self, directory):
        self._directory = directory
        self._numbers = itertools.count()
        self.url = self._run("start")

    async def new_database(self):
        name = f"test_{next(self._numbers)}"
        connection = await asyncpg.connect(self.url)
        await connection.execute(f"CREATE DATABASE {name}")
        await connection.close()
        return f"{self.url.rpartition('/')[0]}/{name}"

    def restart(self):
        """Crashes the server, and brings it back on the same port."""
        self._run("restart")

    def stop(self):
        self._run("stop")

    def _run(self, verb):
        command = [ROOT / "scripts/postgres", verb, self._directory]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        yield server
        server.stop()


@pytest.fixture
async def postgres_url(postgres):
    """An empty database of the test's own."""
    return await postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def store_location(request, tmp_path):
    """An empty store's path or URL. The test runs once on each database."""
    if request.param == "sqlite":
        return str(tmp_path / "store.db")
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def until():
    """`await until(condition)` waits for a plain or async callable to give something true."""

    async def wait(condition, timeout=60):
        async with asyncio.timeout(timeout):
            while True:
                value = condition()
                if value := await value if inspect.isawaitable(value) else value:
                    return value
                await asyncio.sleep(0.02)

    return wait


@pytest.fixture
async def stock_agent():
    """`await stock_agent(...)` starts a `stock_agent.Agent`, which runs until the test ends."""
    from stock_agent import Agent

    async with contextlib.AsyncExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_async_context(Agent(*args, **kwargs).running())


@pytest.fixture
def oversight_key():
    return holdback.SigningKey.generate()


@pytest.fixture
async def new_gate(tmp_path, oversight_key):
    """Makes gates, by default on one SQLite file, and closes them when the test ends."""
    gates = []

    def make(store=tmp_path / "holds.db", **options):
        defaults = {"delegator": "https://buyer.example", "oversight": oversight_key}
        gates.append(holdback.Gate(store, **defaults | options))
        return gates[-1]

    yield make
    for gate in gates:
        await gate.close()
