"""One thread that does blocking work in order.

`run_in_executor` does the same through a second future and its locks, which take a fifth of a step.
"""

import asyncio
import contextlib
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

_T = TypeVar("_T")
_Job: TypeAlias = tuple[Callable[[], Any], asyncio.Future[Any]]


class Lane:
    """The thread starts with the first job, and ends when the lane is collected."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._jobs: queue.SimpleQueue[_Job | None] | None = None

    def run(self, work: Callable[[], _T]) -> asyncio.Future[_T]:
        """Cancelling the future drops work that has not begun."""
        if self._jobs is None:
            jobs = queue.SimpleQueue[_Job | None]()
            threading.Thread(target=_serve, args=[jobs], name=self._name, daemon=True).start()
            weakref.finalize(self, jobs.put, None)
            self._jobs = jobs
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((work, future))
        return future


def _serve(jobs: queue.SimpleQueue[_Job | None]) -> None:
    while job := jobs.get():
        _do(*job)
        del job  # Or the lane would never be collected.


def _do(work: Callable[[], Any], future: asyncio.Future[Any]) -> None:
    if future.cancelled():
        return
    try:
        settle, outcome = future.set_result, work()
    except Exception as error:
        settle, outcome = future.set_exception, error
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        future.get_loop().call_soon_threadsafe(lambda: future.cancelled() or settle(outcome))
