"""The fake clock, with a way to sit out backoffs."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from holdback import _clock

_T = TypeVar("_T")

_PAUSE_SECONDS = 0.05


class FakeClock(_clock.FakeClock):
    """Stands still until it is moved. Give the same one to the gate and to the supplier."""

    async def fast_forward(self, until: Awaitable[_T], *, step: _clock.Duration = 60) -> _T:
        """Awaits `until`, and meanwhile advances by `step` about twenty times a second."""
        ticking = asyncio.create_task(self._tick(step))
        try:
            return await until
        finally:
            ticking.cancel()

    async def _tick(self, step: _clock.Duration) -> None:
        while True:
            await asyncio.sleep(_PAUSE_SECONDS)
            self.advance(step)
