"""Sockets, tasks and locks belong to one event loop of one process. A gate need not."""

import asyncio
import os
from collections.abc import Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


class PerLoop(Generic[_T]):
    """A value that each event loop makes for itself, on first use."""

    def __init__(self, make: Callable[[], _T]) -> None:
        self._make = make
        self._values: dict[tuple[int, asyncio.AbstractEventLoop], _T] = {}

    def get(self) -> _T:
        key = os.getpid(), asyncio.get_running_loop()
        if key not in self._values:
            for other in list(self._values):
                if other[1].is_closed():
                    self._values.pop(other, None)
            self._values[key] = self._make()
        return self._values[key]

    def pop(self) -> _T | None:
        """Takes this loop's value away, to be closed."""
        return self._values.pop((os.getpid(), asyncio.get_running_loop()), None)
