"""Calling the user's code, which may block, and whose errors may quote a secret."""

import asyncio
import contextvars
import functools
import inspect
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from holdback._errors import describe
from holdback._worker import log


async def run(handler: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """Awaits an async handler, and runs any other in a thread."""
    call = functools.partial(handler, *arguments, **keywords)
    if inspect.iscoroutinefunction(handler):
        return await call()
    # A thread of its own: in a busy pool's queue, the call could wait out its lease.
    thread = ThreadPoolExecutor(1, "holdback-handler")
    try:
        loop = asyncio.get_running_loop()
        result = await loop.run_in_executor(thread, contextvars.copy_context().run, call)
    finally:
        thread.shutdown(wait=False)
    return await result if inspect.isawaitable(result) else result


def log_failure(what: str, error: BaseException) -> None:
    """Logs where it failed, without the text of anyone else's exception."""
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.warning("%s failed: %s\n%s", what, describe(error), frames)
