"""Time, which a test can replace."""

import asyncio
import contextlib
import math
import time
from datetime import datetime, timedelta
from typing import Protocol, TypeAlias, overload

from holdback._errors import InvalidInput

Duration: TypeAlias = float | timedelta
"""Seconds, or a timedelta."""


class Clock(Protocol):
    """Tells the time in Unix milliseconds. Backoffs, leases and timeouts all follow it."""

    def now(self) -> int: ...

    async def sleep_until(self, at: int) -> None: ...


class SystemClock:
    def now(self) -> int:
        return time.time_ns() // 1_000_000

    async def sleep_until(self, at: int) -> None:
        await asyncio.sleep(at / 1000 - time.time())


@overload
def milliseconds(duration: Duration) -> int: ...
@overload
def milliseconds(duration: None) -> None: ...
def milliseconds(duration: Duration | None) -> int | None:
    if duration is None:
        return None
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    if not isinstance(duration, int | float) or not math.isfinite(duration):
        raise InvalidInput(f"a duration is a number of seconds or a timedelta, not {duration!r}")
    return round(duration * 1000)


def instant(name: str, at: datetime) -> int:
    if not isinstance(at, datetime) or at.tzinfo is None:
        raise InvalidInput(f"{name} is a datetime with a time zone")
    return milliseconds(at.timestamp())


async def wait(clock: Clock, event: asyncio.Event, until: int | None, at_most: float) -> None:
    """Returns when `event` is set, `clock` reads `until`, or `at_most` real seconds have passed.

    The last is real time because it is for noticing what other processes wrote.
    """
    alarm = None if until is None else asyncio.create_task(_ring(clock, until, event))
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                await event.wait()
    finally:
        if alarm:
            alarm.cancel()


async def _ring(clock: Clock, at: int, event: asyncio.Event) -> None:
    await clock.sleep_until(at)
    event.set()
