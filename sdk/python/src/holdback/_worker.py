"""The loop that the gate and the ledger share: sweep for due work, start it, sleep."""

import asyncio
import contextlib
import contextvars
import logging
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from typing import Any, TypeVar

from holdback._clock import Clock, wait

_T = TypeVar("_T")

log = logging.getLogger("holdback")

CLAIM_MS = 5000
"""How long other workers leave a claimed row alone."""

_IDLE_SECONDS = 1.0
_GRACE_SECONDS = 2.0


class Worker:
    """Calls `sweep` whenever work may be due.

    `sweep` claims at most `room` rows, from no group that is `busy`, hands their work to `start`,
    and gives the time of the next wake-up. If it fails, it is called again in a second.
    """

    def __init__(
        self,
        clock: Clock,
        sweep: Callable[[], Awaitable[int | None]],
        *,
        limit: int = 256,
        share: int = 16,
    ) -> None:
        self._clock = clock
        self._sweep = sweep
        self._limit = limit
        self._share = share
        self._slots = asyncio.Semaphore(limit)
        self._turns: dict[str, asyncio.Semaphore] = {}
        self._load: Counter[str] = Counter()
        self._started: dict[Hashable, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._finishing: set[asyncio.Task[Any]] = set()
        self._roused = asyncio.Event()
        self._sleeping_until: float = float("inf")
        self._users = 0
        self._loop: asyncio.Task[None] | None = None

    @property
    def is_running(self) -> bool:
        return self._users > 0

    @property
    def room(self) -> int:
        """How much more work may start. What waits for its group's turn takes no room."""
        return max(0, self._limit - sum(min(load, self._share) for load in self._load.values()))

    @property
    def busy(self) -> list[str]:
        """The groups that have their share of the work."""
        return [group for group, load in self._load.items() if load >= self._share]

    def nudge(self, at: int | None = 0) -> None:
        """Says that something is due at `at`: by default at once, and for None never."""
        if at is not None and at < self._sleeping_until:
            self._roused.set()

    def start(self, key: Hashable, group: str, work: Callable[[], Awaitable[object]]) -> bool:
        """Runs `work` within the limits, unless its twin under `key` is still in flight."""
        if key in self._started:
            return False
        self._load[group] += 1
        if group not in self._turns:
            self._turns[group] = asyncio.Semaphore(self._share)
        task = self._started[key] = self.spawn(self._take_turn(group, work), finish=True)
        task.add_done_callback(lambda _: self._finish(key, group))
        return True

    def spawn(self, work: Coroutine[Any, Any, _T], *, finish: bool = False) -> asyncio.Task[_T]:
        """Runs `work` outside the limits. Stopping cancels it: after a moment, if `finish`."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        if finish:
            self._finishing.add(task)
        task.add_done_callback(self._forget)
        return task

    def release(self, task: asyncio.Task[Any]) -> None:
        """Says that what is left of a spawned task need not finish."""
        self._finishing.discard(task)

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Keeps the loop going. Blocks may nest or overlap: the last to leave stops it."""
        self._users += 1
        if self._loop is None:
            self._loop = asyncio.create_task(self._run(), context=contextvars.Context())
        try:
            yield
        finally:
            self._users -= 1
            if not self._users:
                await self.stop()

    async def stop(self) -> None:
        """Gives what was started a moment to finish. The rest is in the store, for any worker."""
        loop, self._loop = self._loop, None
        if loop:
            loop.cancel()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    while finishing := self._finishing - {asyncio.current_task()}:
                        await asyncio.wait(finishing, timeout=0.05)
        finally:
            tasks = set() if self.is_running else self._tasks - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            if unfinished := tasks | ({loop} if loop else set()):
                await asyncio.wait(unfinished, timeout=_GRACE_SECONDS)

    async def _run(self) -> None:
        failing = False
        while True:
            self._roused = asyncio.Event()
            self._sleeping_until = float("inf")
            try:
                wake_at = await self._sweep()
            except Exception:
                if not failing:
                    log.exception("cannot look for due work; trying again every second")
                failing = True
                await asyncio.sleep(_IDLE_SECONDS)
                continue
            failing = False
            # Anything later than this is found by the next sweep anyway.
            horizon = self._clock.now() + int(_IDLE_SECONDS * 1000)
            self._sleeping_until = horizon if wake_at is None else min(wake_at, horizon)
            await wait(self._clock, self._roused, int(self._sleeping_until), _IDLE_SECONDS)

    async def _take_turn(self, group: str, work: Callable[[], Awaitable[object]]) -> None:
        async with self._turns[group], self._slots:
            try:
                await work()
            except Exception:
                log.exception("an action for %r failed, and stays due", group)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        self._finishing.discard(task)

    def _finish(self, key: Hashable, group: str) -> None:
        del self._started[key]
        if self._load[group] == self._share or not self.room:
            self.nudge()
        self._load[group] -= 1
        if not self._load[group]:
            del self._load[group], self._turns[group]
