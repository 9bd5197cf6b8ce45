"""One step with no store, from each language: ten seconds pass, and a poll is handed out."""

import asyncio
import contextlib
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from bench.measure import Figure, Figures, Remote, interleave, remote
from bench.workload import start_delegations

_COMMANDS = {
    "rust": ["cargo", "bench", "--quiet", "--locked", "--bench", "step"],
    "js": ["node", "bench/hosts/step.js"],
    "go": ["out/bench-step"],
    "python": [sys.executable, "-m", "bench.hosts.step"],
}
_SDKS = ("js", "go", "python")


def against_native(directory: Path) -> Figures:
    with _started(directory, _COMMANDS) as hosts:
        contenders = {f"core_step_{name}_us": host["step"] for name, host in hosts.items()}
        times = interleave(contenders, rounds=15, count=1000)
    native = times["core_step_rust_us"]
    return times | {f"step_{sdk}_vs_native": times[f"core_step_{sdk}_us"] / native for sdk in _SDKS}


def memory(directory: Path) -> Figures:
    """Nothing is timed here, so the hosts run at once."""

    def resident_mb(host: Remote) -> list[float]:
        sizes = []
        for count in (100_000, 900_000):
            host["step"](count)
            sizes.append(psutil.Process(host.pid).memory_info().rss / 1e6)
        return sizes

    figures = {}
    with _started(directory, _SDKS) as hosts, ThreadPoolExecutor() as pool:
        for sdk, (early, late) in zip(hosts, pool.map(resident_mb, hosts.values()), strict=True):
            figures[f"memory_{sdk}_100k_mb"] = Figure([early])
            figures[f"memory_{sdk}_1m_mb"] = Figure([late])
    return figures


@contextlib.contextmanager
def _started(directory: Path, names: Iterable[str]) -> Iterator[dict[str, Remote]]:
    [id] = asyncio.run(start_delegations(str(directory / "holds.db"), 1))
    with contextlib.closing(sqlite3.connect(directory / "holds.db")) as store:
        [(state,)] = store.execute("SELECT state FROM holdback_delegations WHERE id = ?", [id])
    job = {"state": state, "now": int(time.time() * 1000)}
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(remote(_COMMANDS[name], job)) for name in names}
