"""What one event loop is running for a host: commands, their jobs, and the worker."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from holdback._host.watch import Watch

if TYPE_CHECKING:
    from holdback._host.command import Command

_UNWINDING_SECONDS = 2.0


class Tasks:
    def __init__(self) -> None:
        self.commands: dict[Command, asyncio.Task[None]] = {}
        self.watches: dict[str, set[Watch]] = {}
        self.unsaved: set[asyncio.Event] = set()
        """An event for each first commit that is in flight, although its caller was cancelled."""
        self.jobs = Jobs()
        self.streams = 0
        self.opening = asyncio.Lock()
        self.worker: asyncio.Task[Any] | None = None
        self.blocks = 0
        """How many `running` blocks are open."""
        self.passes = 0
        """How many calls of `run_due` are under way."""

    def signal(self, topic: str, due_at: int | None) -> None:
        for watch in self.watches.get(topic, ()):
            watch.signal(due_at)

    async def catch_up(self) -> None:
        """Whoever has cancelled a `delegate`, and then looks for it, must not miss it."""
        for saved in list(self.unsaved):
            await saved.wait()

    async def stop(self, grace: float) -> None:
        """Gives what is under way `grace` seconds. The rest is in the store, for any worker."""
        worker, self.worker = self.worker, None
        if worker:
            worker.cancel()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(grace):
                    while busy := [task for it, task in self._others() if it.is_busy]:
                        await asyncio.wait(busy, timeout=0.05)
        finally:
            # A command whose caller still waits is the caller's to cancel.
            left = [] if self.blocks else [t for it, t in self._others() if not it.has_caller]
            for task in left:
                task.cancel()
        if unfinished := [*left, *([worker] if worker else [])]:
            await asyncio.wait(unfinished, timeout=_UNWINDING_SECONDS)

    def _others(self) -> list[tuple["Command", asyncio.Task[None]]]:
        """A user's callback, which runs inside a command, may be what closes the host."""
        return [it for it in self.commands.items() if it[1] is not asyncio.current_task()]


class Jobs:
    """Keeps one job for each key, and each group within its share."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._keys: set[str] = set()
        self._shares: dict[str, asyncio.Semaphore] = {}

    def add(self, job: Mapping[str, Any]) -> "Slot | None":
        """None if its twin is in flight."""
        key, group = job["key"], job["group"]
        if key in self._keys:
            return None
        self._keys.add(key)
        self.counts[group] += 1
        share = self._shares.setdefault(group, asyncio.Semaphore(job["share"]))
        return Slot(share, lambda: self._remove(key, group))

    def _remove(self, key: str, group: str) -> None:
        self._keys.remove(key)
        self.counts[group] -= 1
        if not self.counts[group]:
            del self.counts[group], self._shares[group]


class Slot:
    """A job's place in its group."""

    def __init__(self, share: asyncio.Semaphore, remove: Callable[[], None]) -> None:
        self._share = share
        self._remove = remove
        self._is_taken = False

    async def take(self) -> None:
        self._is_taken = await self._share.acquire()

    def free(self) -> None:
        if self._is_taken:
            self._share.release()
        self._remove()
