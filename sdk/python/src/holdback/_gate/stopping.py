"""`revoke_on_stop`: a caller that is cancelled takes its work back before it goes."""

import asyncio
import contextlib
from collections.abc import Coroutine
from typing import Any

from holdback._host import Access, Command, Host
from holdback._telemetry import log

SAVE_SECONDS = 5.0
"""For how long a store that does not answer may delay a cancellation. The revoke then goes on."""

_under_way: set[asyncio.Task[None]] = set()


async def abandon(host: Host, work: str | Command, access: Access | None) -> None:
    """Revokes a delegation, given its id or the command that may be opening it."""
    await _outlasting_cancellation(_abandon(host, work, access))


async def _abandon(host: Host, work: str | Command, access: Access | None) -> None:
    id = work if isinstance(work, str) else await work.delegation_id()
    if id is None:
        return
    try:
        await host.run({"buyer": {"abandon": {"id": id}}}, access=access)
    except Exception as error:
        log.error("delegation %r was not revoked when its caller stopped: %r", id, error)


async def _outlasting_cancellation(work: Coroutine[Any, Any, None]) -> None:
    """`asyncio.shield` would not wait: an anyio scope cancels its tasks again at every await."""
    task = asyncio.create_task(work)
    _under_way.add(task)
    task.add_done_callback(_under_way.discard)
    now = asyncio.get_running_loop().time
    until = now() + SAVE_SECONDS
    while not task.done() and now() < until:
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.wait([task], timeout=until - now())
