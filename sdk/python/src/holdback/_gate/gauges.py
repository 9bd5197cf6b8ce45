"""The gauges of what is held. A collector cannot await the store, so it reads a recent copy."""

import asyncio
import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from holdback import _telemetry
from holdback._clock import wait
from holdback._host import Host

if TYPE_CHECKING:
    from opentelemetry.metrics import Observation

_REFRESH_SECONDS = 5


class Gauges:
    def __init__(self, host: Host, delegator: str) -> None:
        self._host = host
        self._labels = {"holdback.delegator": delegator}
        self._held: dict[str, int] = {}
        self._oldest_age = 0
        self._collected = False

    async def watch(self) -> None:
        """Keeps the copy fresh, once anyone has collected it, until cancelled."""
        if not _create_gauges():
            return
        clock = self._host.clock
        await self._refresh()
        _watched.add(self)
        try:
            while True:
                next_time = clock.now() + _REFRESH_SECONDS * 1000
                await wait(clock, asyncio.Event(), next_time, _REFRESH_SECONDS)
                if self._collected:
                    await self._refresh()
        finally:
            _watched.discard(self)

    def held(self) -> "Iterable[Observation]":
        from opentelemetry.metrics import Observation

        self._collected = True
        for currency, total in self._held.items():
            yield Observation(total, self._labels | {"currency": currency})

    def oldest_age(self) -> "Iterable[Observation]":
        from opentelemetry.metrics import Observation

        self._collected = True
        yield Observation(self._oldest_age / 1000, self._labels)

    async def _refresh(self) -> None:
        try:
            exposure = await self._host.run({"buyer": {"exposure": {}}})
        except Exception as error:
            return _telemetry.log.warning("cannot refresh the gauges: %s", error)
        # A currency that was held before reads zero, and does not just vanish.
        self._held = dict.fromkeys(self._held, 0) | exposure["held"]
        self._oldest_age = exposure["oldest_unconfirmed_age"]


_watched: set[Gauges] = set()


@functools.cache
def _create_gauges() -> bool:
    if (meter := _telemetry.meter()) is None:
        return False
    meter.create_observable_gauge(
        "holdback.held",
        [lambda _: [seen for gate in list(_watched) for seen in gate.held()]],
        description="What is held, in minor units",
    )
    meter.create_observable_gauge(
        "holdback.unconfirmed.oldest_age",
        [lambda _: [seen for gate in list(_watched) for seen in gate.oldest_age()]],
        unit="s",
        description="Time since the oldest unconfirmed or escalated hold was opened",
    )
    return True
