"""Runs the built `holdback-gateway`, on loopback."""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import re
import signal
import sqlite3
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import asyncpg
import httpx

ROOT = Path(__file__).resolve().parents[2]
DELEGATOR = "https://buyer.example"
PATIENCE_SECONDS = 90

_T = TypeVar("_T")


def binary() -> Path:
    path = Path(os.environ.get("HOLDBACK_GATEWAY", ROOT / "target/debug/holdback-gateway"))
    assert path.exists(), "build the gateway first: cargo build -p holdback-gateway"
    return path


def command(
    *arguments: str | Path, env: Mapping[str, str] = {}, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a subcommand to its end."""
    return subprocess.run(
        [binary(), *arguments],
        env={**os.environ, **env},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )


def until(condition: Callable[[], _T | None], what: str = "the condition") -> _T:
    """The first value of `condition` that is true."""
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.03)
    return value


def whole(config: str, store: str = "holds.db", port: int = 0) -> str:
    """A configuration, with the `store`, `delegator` and `listen` that it leaves out."""
    defaults = {"store": store, "delegator": DELEGATOR, "listen": f"127.0.0.1:{port}"}
    missing = [it for it in defaults if not re.search(rf"^\s*{it} *=", config, re.M)]
    return "".join(f'{name} = "{defaults[name]}"\n' for name in missing) + config


@functools.cache
def http() -> httpx.Client:
    """It keeps no connection, so that a gateway's restart does not break a later request."""
    limits = httpx.Limits(max_keepalive_connections=0, max_connections=None)
    return httpx.Client(timeout=PATIENCE_SECONDS, trust_env=False, limits=limits)


class Gateway:
    """One `holdback-gateway run`. Those of one directory share an oversight key and, by default,
    a store. After a restart it has the same `url`, and whatever `config` and `env` are by then."""

    _numbers = itertools.count()

    def __init__(
        self,
        config: str,
        directory: Path,
        *,
        store: str | None = None,
        env: Mapping[str, str] = {},
    ) -> None:
        self.config, self.env = config, dict(env)
        self.store = store or str(directory / "holds.db")
        self.path = directory / f"gateway-{next(self._numbers)}.toml"
        self.oversight_key = directory / "oversight.jwk"
        self.url, self.port = "", 0
        self._log = self.path.with_suffix(".log")
        self._output = self.path.with_suffix(".out")
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> Self:
        self.path.write_text(whole(self.config, self.store, self.port))
        with self._log.open("a") as log, self._output.open("a") as output:
            before = len(self.logged("listening"))
            process = self._process = subprocess.Popen(
                [binary(), "run", self.path, "--log", "debug"],
                env={**os.environ, **self.env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
            )

        def listening() -> list[dict[str, Any]]:
            assert process.poll() is None, f"the gateway did not start:\n{self.log}"
            return self.logged("listening")[before:]

        self.url = until(listening, "the gateway to listen")[0]["url"]
        self.port = int(self.url.rpartition(":")[2])
        return self

    def signal(self, number: int) -> None:
        assert self._process
        self._process.send_signal(number)

    def wait(self) -> int:
        assert self._process
        return self._process.wait(PATIENCE_SECONDS)

    def stop(self) -> int:
        """Asks it to end, and gives its exit status."""
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def restart(self) -> Self:
        """After a crash."""
        self.kill()
        return self.start()

    @property
    def log(self) -> str:
        return self._log.read_text()

    @property
    def output(self) -> str:
        return self._output.read_text()

    def logged(self, message: str) -> list[dict[str, Any]]:
        lines = [json.loads(it) for it in re.findall(r'^\{"timestamp".*\}\n', self.log, re.M)]
        return [it for it in lines if it.get("message") == message]

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return http().request(method, self.url + path, **options)

    def metrics(self, token: str | None = None) -> dict[str, float]:
        """Each sample, by its name and labels as they are written."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        text = self.request("GET", "/metrics", headers=headers).raise_for_status().text
        samples = (it.rpartition(" ") for it in text.splitlines() if not it.startswith("#"))
        return {name: float(value) for name, _, value in samples}

    def budget(self, name: str, token: str | None = None) -> dict[str, int]:
        """Its `limit`, `held`, `spent`, `written_off` and `available`, in minor units."""
        sample = re.compile(rf'holdback_budget_minor_units\{{budget="{name}",.*part="(\w+)"\}}')
        found = ((sample.match(it), value) for it, value in self.metrics(token).items())
        return {match[1]: int(value) for match, value in found if match}

    def holds(self) -> list[dict[str, Any]]:
        """The rows of `holdback_delegations`, oldest first."""
        return self.rows("SELECT * FROM holdback_delegations ORDER BY opened_at, id")

    def rows(self, sql: str) -> list[dict[str, Any]]:
        if self.store.startswith("postgresql://"):
            return asyncio.run(_fetch(self.store, sql))
        with contextlib.closing(sqlite3.connect(self.store, PATIENCE_SECONDS)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(sql)]


class Postgres:
    """A throwaway server on loopback."""

    def __init__(self, directory: str) -> None:
        self.directory = Path(directory)
        self._numbers = itertools.count()
        self.url = self.run("start")

    def new_database(self) -> str:
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    def execute(self, sql: str) -> list[dict[str, Any]]:
        return asyncio.run(_fetch(self.url, sql))

    def run(self, verb: str) -> str:
        """`start`, `restart` or `stop`."""
        script = [str(ROOT / "scripts/postgres"), verb, str(self.directory)]
        return subprocess.run(script, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


async def _fetch(url: str, sql: str) -> list[dict[str, Any]]:
    connection = await asyncpg.connect(url)
    try:
        return [dict(row) for row in await connection.fetch(sql)]
    finally:
        await connection.close()
