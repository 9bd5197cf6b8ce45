"""Lets a command sleep until another one changes what it waits for."""

import asyncio
import math
import time
from collections.abc import Awaitable
from typing import TypeVar

from holdback._clock import Clock, wait

_T = TypeVar("_T")


class Watch:
    """One command's. A signal that comes while the command is awake ends its next sleep."""

    def __init__(self, by_topic: dict[str, set["Watch"]]) -> None:
        self.is_asleep = False
        self._by_topic = by_topic
        self._topics: set[str] = set()
        self._signalled = asyncio.Event()
        # The earliest time that any signal since the last sleep has named.
        self._due_at = math.inf
        self._sleeps_until = math.inf

    def add(self, topic: str) -> None:
        self._topics.add(topic)
        self._by_topic.setdefault(topic, set()).add(self)

    def close(self) -> None:
        while self._topics:
            topic = self._topics.pop()
            self._by_topic[topic].remove(self)
            if not self._by_topic[topic]:
                del self._by_topic[topic]

    def signal(self, due_at: int | None) -> None:
        self._due_at = min(self._due_at, -math.inf if due_at is None else due_at)
        if self._due_at < self._sleeps_until:
            self._signalled.set()

    async def sleep(self, clock: Clock, until: int | None, at_most: int) -> int:
        """Gives the real milliseconds that it slept."""
        began = time.monotonic()
        self.is_asleep, self._sleeps_until = True, math.inf if until is None else until
        if self._due_at >= self._sleeps_until:
            self._signalled.clear()
        await wait(clock, self._signalled, until, at_most / 1000)
        self._wake()
        return round((time.monotonic() - began) * 1000)

    async def unless_signalled(self, work: Awaitable[_T]) -> _T | None:
        """Cancels `work`, and gives None, if a signal comes first."""
        working = asyncio.ensure_future(work)
        signalled = asyncio.ensure_future(self._signalled.wait())
        try:
            await asyncio.wait([working, signalled], return_when=asyncio.FIRST_COMPLETED)
        finally:
            signalled.cancel()
            if working.cancel():
                await asyncio.wait([working])
        if not working.cancelled():
            return working.result()
        self._wake()
        return None

    def _wake(self) -> None:
        self.is_asleep = False
        self._due_at = self._sleeps_until = math.inf
        self._signalled.clear()
