"""The mock tool: an order system that knows nothing of tasks, with the ground-truth log.

A commit that it has accepted lands even if the caller has gone. `compensate` voids what stands,
and does not stop what is yet to land. A buyer can list, read and void orders under /orders.
Usage: python -m bench.experiment.tool LOG ISSUER_URL
"""

import asyncio
import json
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, TextIO

import httpx
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from bench.experiment.hosting import announce_and_wait, listen, now, serving
from bench.experiment.oauth import Issuer

BEFORE_SEND, BEFORE_COMMIT, BEFORE_RETRY = REVOKES = (
    "before_send",
    "after_send_before_commit",
    "after_commit_before_retry",
)
LOST_AT_SUPPLIER, LOST_AT_BUYER = LOSSES = ("answer_lost_at_supplier", "answer_lost_at_buyer")
CACHE_WINDOW_MS = 2000


@dataclass
class Event:
    timing: str | None = None
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    may_proceed: asyncio.Event = field(default_factory=asyncio.Event)
    job_ended: asyncio.Event = field(default_factory=asyncio.Event)
    commits: dict[str, asyncio.Task[None]] = field(default_factory=dict)
    open_keys: set[str] = field(default_factory=set)


class Tool:
    def __init__(self, log: TextIO, issuer: Issuer) -> None:
        self._log = log
        self._issuer = issuer
        self._events: defaultdict[str, Event] = defaultdict(Event)
        self._cache: dict[str, tuple[int, bool]] = {}
        # An order's id is its idempotency key.
        self._event_of_order: dict[str, str] = {}
        self._orders_by_reference: dict[str, list[str]] = {}

    def app(self) -> Starlette:
        tool = [self.authorize, self.commit, self.query_post_state, self.compensate]
        steering = [self.plan, self.reached, self.proceed, self.pause, self.job_ended]
        ending = [self.lose_answer, self.drained]

        def route(call: Any) -> Route:
            async def endpoint(request: Request) -> Response:
                return await call(request.path_params["id"], request) or Response()

            return Route(f"/{call.__name__}/{{id}}", endpoint, methods=["GET", "POST"])

        orders = [
            Route("/orders", self.list_orders),
            Route("/orders/{key}", self.get_order),
            Route("/orders/{key}", self.void_order, methods=["DELETE"]),
        ]
        return Starlette(routes=[*map(route, [*tool, *steering, *ending]), *orders])

    async def authorize(self, id: str, request: Request) -> Response | None:
        token = request.headers["Authorization"].removeprefix("Bearer ")
        until, is_active = self._cache.get(token, (0, False))
        if until <= now():
            until, is_active = now() + CACHE_WINDOW_MS, await self._issuer.is_active(token)
            self._cache[token] = until, is_active
        self._write(id, "let_in" if is_active else "refused")
        return None if is_active else Response(status_code=401)

    async def commit(self, id: str, request: Request) -> Response | None:
        if refusal := await self.authorize(id, request):
            return refusal
        event, key = self._events[id], request.query_params["key"]
        is_first = key not in event.commits
        self._write(id, "accepted" if is_first else "repeated", key=key)
        if is_first:
            reference = request.query_params.get("reference", "")
            event.commits[key] = asyncio.create_task(self._land(id, key, reference))
        await asyncio.shield(event.commits[key])
        # The order stands and its answer is lost, so the caller will retry.
        return Response(status_code=504) if is_first and event.timing == BEFORE_RETRY else None

    async def query_post_state(self, id: str, _: Request) -> Response:
        count = len(self._events[id].open_keys)
        self._write(id, "read_back", open=count)
        return JSONResponse({"open": count})

    async def compensate(self, id: str, _: Request) -> None:
        self._write(id, "compensate")
        while self._events[id].open_keys:
            self._write(id, "voided", key=self._events[id].open_keys.pop())

    async def list_orders(self, request: Request) -> Response:
        keys = self._orders_by_reference.get(request.query_params["reference"], [])
        return JSONResponse({"orders": [self._order(key) for key in keys]})

    async def get_order(self, request: Request) -> Response:
        key = request.path_params["key"]
        id = self._event_of_order[key]
        self._write(id, "read_back", open=len(self._events[id].open_keys))
        return JSONResponse(self._order(key))

    async def void_order(self, request: Request) -> Response:
        key = request.path_params["key"]
        id = self._event_of_order[key]
        if key in self._events[id].open_keys:
            self._events[id].open_keys.remove(key)
            self._write(id, "voided", key=key)
        return JSONResponse(self._order(key))

    def _order(self, key: str) -> dict[str, str]:
        stands = key in self._events[self._event_of_order[key]].open_keys
        return {"id": key, "status": "open" if stands else "void"}

    async def _land(self, id: str, key: str, reference: str) -> None:
        await self._hold(id, BEFORE_COMMIT)
        self._event_of_order[key] = id
        self._orders_by_reference.setdefault(reference, []).append(key)
        self._events[id].open_keys.add(key)
        self._write(id, "committed", key=key)

    # The rest steers a trial: the work is held at its timing's point until it has been revoked.

    async def plan(self, id: str, request: Request) -> None:
        self._events[id].timing = request.query_params["timing"]

    async def reached(self, id: str, _: Request) -> None:
        await self._events[id].reached.wait()

    async def proceed(self, id: str, request: Request) -> None:
        wait_ms = int(request.query_params["at"]) - now()
        asyncio.get_running_loop().call_later(wait_ms / 1000, self._events[id].may_proceed.set)

    async def pause(self, id: str, request: Request) -> None:
        await self._hold(id, request.query_params["point"])

    async def job_ended(self, id: str, _: Request) -> None:
        self._write(id, "job_ended")
        self._events[id].job_ended.set()

    async def lose_answer(self, id: str, _: Request) -> None:
        """Waits until the work is done, so that the answer which is lost had an order behind it."""
        await self._events[id].job_ended.wait()
        self._write(id, "answer_lost")

    async def drained(self, id: str, _: Request) -> Response:
        event = self._events[id]
        await event.job_ended.wait()
        await event.may_proceed.wait()
        await asyncio.gather(*event.commits.values())
        return JSONResponse({"open": len(event.open_keys)})

    async def _hold(self, id: str, point: str) -> None:
        event = self._events[id]
        if event.timing == point:
            self._write(id, "reached")
            event.reached.set()
            await event.may_proceed.wait()

    def _write(self, id: str, what: str, **more: object) -> None:
        print(json.dumps({"at": now(), "event_id": id, "what": what, **more}), file=self._log)


async def main(path: str, issuer_url: str) -> None:
    listener, url = listen()
    with open(path, "w", buffering=1) as log:
        async with (
            httpx.AsyncClient(timeout=None) as http,
            serving(Tool(log, Issuer(issuer_url, "tool", http)).app(), listener),
        ):
            await announce_and_wait(url)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
