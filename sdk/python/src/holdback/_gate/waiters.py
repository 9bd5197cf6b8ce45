"""Hands each saved step to the coroutines that wait on its delegation."""

import asyncio
import contextlib
from collections.abc import Iterator

from holdback.core.gate import Step


class Waiter:
    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.step: Step | None = None

    def take(self) -> Step | None:
        """The newest step that this process has saved since the last call."""
        step, self.step = self.step, None
        self.changed = asyncio.Event()
        return step


class Waiters:
    def __init__(self) -> None:
        self._by_id: dict[str, set[Waiter]] = {}

    @contextlib.contextmanager
    def watch(self, id: str) -> Iterator[Waiter]:
        waiter = Waiter()
        self._by_id.setdefault(id, set()).add(waiter)
        try:
            yield waiter
        finally:
            self._by_id[id].discard(waiter)
            if not self._by_id[id]:
                del self._by_id[id]

    def tell(self, step: Step) -> None:
        for waiter in self._by_id.get(step.view.id, ()):
            waiter.step = step
            waiter.changed.set()
