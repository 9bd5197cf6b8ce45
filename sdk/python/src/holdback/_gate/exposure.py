"""The gauges of what is held. A collector cannot await the store, so it reads a recent copy."""

import asyncio
import functools
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from holdback import _telemetry
from holdback._clock import wait
from holdback._gate.book import Book
from holdback._worker import log
from holdback.store import Row

if TYPE_CHECKING:
    from opentelemetry.metrics import Observation

_REFRESH_SECONDS = 5
_UNCONFIRMED = ("compensation_unconfirmed", "escalated")


class Exposure:
    def __init__(self, book: Book, delegator: str) -> None:
        self._book = book
        self._delegator = delegator
        self._rows: Sequence[Row] = ()
        self._currencies: set[str] = set()
        self._collected = False

    async def watch(self) -> None:
        """Keeps the copy fresh, once anyone has collected it, until cancelled."""
        if not _create_gauges():
            return
        clock = self._book.clock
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
        # A currency that was held before reads zero, and does not just vanish.
        totals = Counter(dict.fromkeys(self._currencies, 0))
        for row in self._rows:
            totals[row["currency"]] += row["held"]
        self._currencies = set(totals)
        for currency, total in totals.items():
            yield Observation(total, {"holdback.delegator": self._delegator, "currency": currency})

    def oldest_age(self) -> "Iterable[Observation]":
        from opentelemetry.metrics import Observation

        self._collected = True
        now = self._book.clock.now()
        opened = (r["oldest_opened_at"] for r in self._rows if r["obligation"] in _UNCONFIRMED)
        age = max(0, now - min(opened, default=now)) / 1000
        yield Observation(age, {"holdback.delegator": self._delegator})

    async def _refresh(self) -> None:
        try:
            self._rows = await self._book.db.read("exposure", delegator=self._delegator)
        except Exception as error:
            log.warning("cannot refresh the gauges: %s", error)


_watched: set[Exposure] = set()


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
