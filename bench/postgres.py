"""Durable steps a second on PostgreSQL, by the number of worker processes."""

import asyncio
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.durable import stepper
from bench.measure import ROOT, Contender, Figure, Figures, Remote, interleave, remote
from bench.workload import BUYER, start_delegations
from holdback import Gate

_WORKERS = (1, 2, 4)
_IN_FLIGHT = 8


def by_workers(_: Path) -> Figures:
    command = [sys.executable, "-m", "bench.postgres"]
    with _server() as url, contextlib.ExitStack() as stack:
        workers = [stack.enter_context(remote(command, url)) for _ in range(max(_WORKERS))]
        contenders = {f"postgres_steps_per_s_{n}": _together(workers[:n]) for n in _WORKERS}
        times = interleave(contenders, rounds=7, count=800)
    return {name: Figure([1e6 / us for us in taken.samples]) for name, taken in times.items()}


def _together(workers: Sequence[Remote]) -> Contender:
    def contender(count: int) -> float:
        with ThreadPoolExecutor(len(workers)) as pool:
            shares = [pool.submit(worker["step"], count // len(workers)) for worker in workers]
        return max(share.result() for share in shares)

    return contender


@contextlib.contextmanager
def _server() -> Iterator[str]:
    script = ROOT / "scripts/postgres"
    with tempfile.TemporaryDirectory() as directory:
        url = subprocess.check_output([script, "start", directory], text=True)
        try:
            yield url.strip()
        finally:
            subprocess.check_call([script, "stop", directory])


async def _work(url: str) -> None:
    gate = Gate(url, delegator=BUYER)
    steps = [await stepper(gate, [id]) for id in await start_delegations(url, _IN_FLIGHT)]

    async def repeat(step: Callable[[], Awaitable[bool]], count: int) -> None:
        for _ in range(count):
            assert await step()

    print("ready", flush=True)
    for line in sys.stdin:
        count = int(line.split()[1]) // _IN_FLIGHT
        start = time.perf_counter()
        await asyncio.gather(*(repeat(step, count) for step in steps))
        print(time.perf_counter() - start, flush=True)
    await gate.close()


if __name__ == "__main__":
    asyncio.run(_work(json.loads(input())))
