"""One event loop for each process, on a thread of its own, for callers that do not await."""

import asyncio
import contextlib
import os
import threading
from collections.abc import Coroutine, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

from holdback._errors import NotAllowed
from holdback._gate.stopping import SAVE_SECONDS

_T = TypeVar("_T")

# By process id. A child keeps its parent's loop, unused: closing it there would unregister the
# parent's sockets from the epoll instance that the two share.
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_starting = threading.Lock()


def wait_for(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Runs it in the caller's context. Whatever interrupts the wait, such as Ctrl-C, cancels it."""
    loop = _loop()
    if _running_loop() is loop:
        coroutine.close()
        raise NotAllowed("an async callback would wait for itself: make it a plain function")
    has_ended = threading.Event()

    async def run() -> _T:
        try:
            return await coroutine
        finally:
            has_ended.set()

    future = asyncio.run_coroutine_threadsafe(run(), loop)
    try:
        return future.result()
    finally:
        # The process may be about to exit, and `revoke_on_stop` has yet to save its revoke.
        if future.cancel():
            has_ended.wait(SAVE_SECONDS)


@contextlib.contextmanager
def entered(block: AbstractAsyncContextManager[None]) -> Iterator[None]:
    process = os.getpid()
    wait_for(block.__aenter__())
    try:
        yield
    finally:
        # A child that was forked inside the block has none of what the block started.
        if os.getpid() == process:
            wait_for(block.__aexit__(None, None, None))


def _loop() -> asyncio.AbstractEventLoop:
    with _starting:
        if os.getpid() not in _loops:
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="holdback", daemon=True).start()
            _loops[os.getpid()] = loop
        return _loops[os.getpid()]


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


# A child must not inherit the lock from a thread that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_starting.acquire,
        after_in_parent=_starting.release,
        after_in_child=_starting.release,
    )
