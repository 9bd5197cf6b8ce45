"""Calling code that may block."""

import asyncio
import contextvars
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


async def in_thread(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Awaits an async function, and runs any other in a thread."""
    call = functools.partial(function, *arguments, **keywords)
    if inspect.iscoroutinefunction(function):
        return await call()
    # A thread of its own: in a busy pool's queue, the call could begin after its time limit.
    thread = ThreadPoolExecutor(1, "holdback-handler")
    try:
        loop = asyncio.get_running_loop()
        result = await loop.run_in_executor(thread, contextvars.copy_context().run, call)
    finally:
        thread.shutdown(wait=False)
    return await result if inspect.isawaitable(result) else result
