"""The supplier's job, which is the same in every arm but for who cleans up after it.

over_mcp_core.js has the same job in JavaScript.
"""

import asyncio
import contextlib
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import httpx

import holdback
from bench.experiment.oauth import Issuer
from bench.experiment.tool import BEFORE_RETRY, BEFORE_SEND


class Caller(NamedTuple):
    token: str = ""
    """Passed on to the tool, in place of the supplier's own."""
    reference: str = ""
    """The order is filed under it. It is no idempotency key: a repeat makes a second order."""


NOBODY = Caller()
# Not an argument of the effect, because those are stored.
_caller: ContextVar[Caller] = ContextVar("caller", default=NOBODY)


class AnswerLost(Exception):
    """The order may or may not have landed."""


class Agent:
    def __init__(
        self, tool: httpx.AsyncClient, token: str, ledger: holdback.Ledger, lease: int
    ) -> None:
        self.ledger = ledger
        self.tool = tool
        self._own_token = token
        self._finishing: set[asyncio.Task[None]] = set()
        self._place = ledger.effect("order", lease=lease, idempotent=True)(self._commit)
        self._place.undo(self._void)
        self._place.verify(self._is_void)
        self._events: dict[str, str] = {}

    async def under_ledger(self, event: str, caller: Caller = NOBODY) -> None:
        await self._job(event, caller, self._place)

    async def bare(self, event: str, caller: Caller = NOBODY) -> None:
        key = uuid.uuid4().hex
        await self._job(event, caller, lambda event: self._commit(event, key=key))

    async def with_cleanup(self, event: str, caller: Caller = NOBODY) -> None:
        """However the job is stopped, it voids the order and reads that back."""
        try:
            await self.bare(event, caller)
        except BaseException:
            await self._finish(self.clean_up(event))
            raise

    async def clean_up(self, event: str) -> None:
        await self._void(event, key=event)
        while not await self._is_void(key=event):
            await self._void(event, key=event)

    async def drain(self) -> None:
        await asyncio.gather(*self._finishing)

    async def _job(
        self, event: str, caller: Caller, place: Callable[[str], Awaitable[None]]
    ) -> None:
        _caller.set(caller)
        try:
            await self._call("authorize", event)
            await self._call("pause", event, point=BEFORE_SEND)
            try:
                await place(event)
            except AnswerLost:
                await self._call("pause", event, point=BEFORE_RETRY)
                await place(event)
        finally:
            await self._finish(self._call("job_ended", event))

    async def _commit(self, event: str, *, key: str) -> None:
        await self._call("commit", event, key=key, reference=_caller.get().reference)

    async def _void(self, event: str, *, key: str) -> None:
        self._events[key] = event  # A read-back is given only the key.
        await self._call("compensate", event)

    async def _is_void(self, *, key: str) -> bool:
        answer = await self.tool.get(f"/query_post_state/{self._events[key]}")
        return bool(answer.json()["open"] == 0)

    async def _call(self, name: str, event: str, **params: str) -> None:
        headers = {"Authorization": f"Bearer {_caller.get().token or self._own_token}"}
        answer = await self.tool.post(f"/{name}/{event}", params=params, headers=headers)
        if answer.status_code == httpx.codes.UNAUTHORIZED:
            raise holdback.NotApplied("the tool refused the token")
        if answer.status_code == httpx.codes.GATEWAY_TIMEOUT:
            raise AnswerLost
        answer.raise_for_status()

    async def _finish(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs to its end, even if the caller is cancelled again."""
        task = asyncio.create_task(work)
        self._finishing.add(task)
        task.add_done_callback(self._finishing.discard)
        await asyncio.shield(task)


@contextlib.asynccontextmanager
async def from_arguments() -> AsyncIterator[Agent]:
    """A supplier's process is given STORE TOOL_URL ISSUER_URL LEASE_SECONDS."""
    store, tool_url, issuer_url, lease = sys.argv[1:]
    ledger = holdback.Ledger(
        store,
        issuer=f"https://{Path(store).stem}.example",
        signer=holdback.SigningKey.generate(),
        trust_message=True,
    )
    async with httpx.AsyncClient(base_url=tool_url, timeout=None) as tool:
        agent = Agent(tool, await Issuer(issuer_url, "buyer", tool).mint(), ledger, int(lease))
        async with ledger.running():
            yield agent
            await agent.drain()
