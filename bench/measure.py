"""Times contenders in turns, so that whatever disturbs the machine disturbs them alike."""

import asyncio
import contextlib
import json
import statistics
import subprocess
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

ROOT = Path(__file__).parent.parent

Contender: TypeAlias = Callable[[int], float]
"""Does its work so many times, checks each answer, and gives the seconds that it took."""


@dataclass(frozen=True)
class Figure:
    """One sample for each round."""

    samples: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> tuple[float, float]:
        """The 10th and 90th percentiles."""
        if len(self.samples) == 1:
            return self.median, self.median
        deciles = statistics.quantiles(self.samples, n=10, method="inclusive")
        return deciles[0], deciles[-1]

    def __truediv__(self, other: "Figure") -> "Figure":
        """Divides round by round."""
        return Figure([a / b for a, b in zip(self.samples, other.samples, strict=True)])


Figures: TypeAlias = dict[str, Figure]


def interleave(contenders: Mapping[str, Contender], rounds: int, count: int) -> Figures:
    """Microseconds for one piece of work. The order rotates, after three rounds to warm up."""
    names = list(contenders)
    samples: dict[str, list[float]] = {name: [] for name in names}
    for turn in range(-3, rounds):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            seconds = contenders[name](count)
            if turn >= 0:
                samples[name].append(seconds / count * 1e6)
    return {name: Figure(taken) for name, taken in samples.items()}


def timed(is_right: Callable[[], bool]) -> Contender:
    def contender(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            if not is_right():
                raise AssertionError(f"a wrong answer in {is_right.__qualname__}")
        return time.perf_counter() - start

    return contender


def timed_on(
    loop: asyncio.Runner, is_right: Callable[[], Awaitable[bool]], in_flight: int = 1
) -> Contender:
    async def take(turns: Iterator[int]) -> None:
        for _ in turns:
            if not await is_right():
                raise AssertionError(f"a wrong answer in {is_right.__qualname__}")

    async def contender(count: int) -> float:
        start, turns = time.perf_counter(), iter(range(count))
        await asyncio.gather(*(take(turns) for _ in range(in_flight)))
        return time.perf_counter() - start

    return lambda count: loop.run(contender(count))


class Remote:
    """A process that times itself: it reads lines of `name count`, and answers with seconds."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self.pid = process.pid
        self._process = process

    def __getitem__(self, name: str) -> Contender:
        return lambda count: float(self.ask(f"{name} {count}"))

    def ask(self, line: str) -> str:
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        if answer := self._process.stdout.readline():
            return answer.strip()
        raise RuntimeError(f"{self._process.args!r} ended")


@contextlib.contextmanager
def remote(command: Sequence[str], job: Any) -> Iterator[Remote]:
    """The first line that the process reads is its job, and it answers when it is ready."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, text=True) as process:
        started = Remote(process)
        started.ask(json.dumps(job))
        yield started
