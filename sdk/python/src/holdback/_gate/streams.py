"""The tasks that follow open streams, so that each can be closed when its work is over."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any

from holdback._worker import Worker

# A stream that its server ends leaves a connection that can be used again.
_DRAIN_SECONDS = 0.5


class Streams:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._by_id: dict[str, asyncio.Task[Any]] = {}

    @contextlib.contextmanager
    def following(self, id: str) -> Iterator[None]:
        """The block is cancelled by `end`, and at once when the worker stops."""
        task = asyncio.current_task()
        assert task
        self._by_id[id] = task
        self._worker.release(task)
        try:
            yield
        finally:
            if self._by_id.get(id) is task:
                del self._by_id[id]

    def end(self, id: str) -> None:
        if stream := self._by_id.pop(id, None):
            timer = asyncio.get_running_loop().call_later(_DRAIN_SECONDS, stream.cancel)
            stream.add_done_callback(lambda _: timer.cancel())
