"""The shop, and the gateway and nginx in front of it. Each is on loopback."""

import contextlib
import os
import shutil
import socket
import sqlite3
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from string import Template
from urllib.parse import urlsplit

import httpx
import psutil

from bench.measure import ROOT

HERE = Path(__file__).parent
TRAFFIC = ROOT / "out/bench-traffic"
_PRICE_CENTS = 1250
_START_SECONDS = 300


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process

    def cpu_seconds(self) -> float:
        """In user space and the kernel, with its workers'."""
        times = [it.cpu_times() for it in [self.process, *self.process.children()]]
        return float(sum(it.user + it.system for it in times))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def serving(
    command: Sequence[object], url: str, directory: Path, env: Mapping[str, str] = {}
) -> Iterator[Server]:
    """Runs a command, once it listens at `url`. What it logs goes to a file."""
    port = urlsplit(url).port or 80
    log = directory / f"{port}.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            list(map(str, command)),
            cwd=directory,
            env={**os.environ, **env},
            # supergateway ends with its standard input.
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        ) as process,
    ):
        try:
            give_up = time.monotonic() + _START_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > give_up:
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield Server(url, psutil.Process(process.pid))
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def shop(directory: Path) -> contextlib.AbstractContextManager[Server]:
    address = f"127.0.0.1:{free_port()}"
    return serving([TRAFFIC, "shop", address], f"http://{address}/mcp", directory)


@contextlib.contextmanager
def gateway(directory: Path, shop: Server) -> Iterator[Server]:
    """With its defaults, so it logs each guarded call. Its store is `holds.db`."""
    port = free_port()
    config = _fill_in("gateway.toml", directory, port=port, shop=shop.url)
    binary = os.environ.get("HOLDBACK_GATEWAY", ROOT / "target/release/holdback-gateway")
    with serving([binary, "run", config], f"http://127.0.0.1:{port}/shop", directory) as server:
        # It listens before it has made its store.
        health = f"http://127.0.0.1:{port}/healthz"
        httpx.get(health, timeout=_START_SECONDS, trust_env=False).raise_for_status()
        yield server


def nginx(directory: Path, shop: Server) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    config = _fill_in("nginx.conf", directory, port=port, shop=urlsplit(shop.url).netloc)
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", directory, "-c", config]
    return serving(command, f"http://127.0.0.1:{port}/mcp", directory)


def _fill_in(name: str, directory: Path, **values: object) -> Path:
    (directory / name).write_text(Template((HERE / name).read_text()).substitute(values))
    return directory / name


def check_books(directory: Path, calls: int) -> None:
    """Each guarded call must have left one hold, paid and closed."""
    with contextlib.closing(sqlite3.connect(directory / "holds.db")) as store:
        [(paid,)] = store.execute(
            "SELECT COUNT(*) FROM holdback_delegations WHERE reason = 'completed'"
        )
        [(held, spent)] = store.execute("SELECT held, spent FROM holdback_budgets")
    if (paid, held, spent) != (calls, 0, calls * _PRICE_CENTS):
        raise AssertionError(f"{calls} calls left {paid} paid, {held} held and {spent} spent")
