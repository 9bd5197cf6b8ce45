"""A clock for tests, which need not sit out backoffs."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from holdback._clock import Duration, SystemClock, milliseconds

_T = TypeVar("_T")

_PAUSE_SECONDS = 0.05


class FakeClock:
    """Stands still until it is moved. Give the same one to the gate and to the supplier."""

    def __init__(self, start: int | None = None) -> None:
        """`start` is in Unix milliseconds: by default the real time."""
        self._now = SystemClock().now() if start is None else start
        self._moved = asyncio.Event()

    def now(self) -> int:
        return self._now

    async def sleep_until(self, at: int) -> None:
        while self._now < at:
            await self._moved.wait()

    def advance(self, by: Duration) -> None:
        """Moves the time on, and wakes whatever was sleeping until then."""
        self._now += milliseconds(by)
        self._moved.set()
        self._moved = asyncio.Event()

    async def fast_forward(self, until: Awaitable[_T], *, step: Duration = 60) -> _T:
        """Awaits `until`, and meanwhile advances by `step` about twenty times a second."""
        ticking = asyncio.create_task(self._tick(step))
        try:
            return await until
        finally:
            ticking.cancel()

    async def _tick(self, step: Duration) -> None:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            self.advance(step)
