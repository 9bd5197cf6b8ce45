"""An a2a-sdk server with its own SQLite task store, with or without a ledger."""

import asyncio
import contextlib
import json
import socket
import sqlite3
import sys
from collections.abc import Awaitable, Callable

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, TaskUpdater
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette

import holdback
from bench.workload import SUPPLIER, card


class Procurement(AgentExecutor):
    def __init__(self, place: Callable[[str], Awaitable[str]]) -> None:
        self._place = place

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        order = context.get_user_input()
        await updater.add_artifact([new_text_part(await self._place(order))])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The ledger stops `execute`, undoes its effects and ends the task."""


async def place(order: str, *, key: str = "") -> str:
    """It takes no time, so that all of the difference is Holdback's."""
    return f"ordered {order}"


async def void(order: str, *, key: str) -> None:
    pass


async def main(directory: str, guarded: bool) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    # Otherwise each small write waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    path = f"{directory}/tasks-{guarded}.db"
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    engine = create_async_engine(f"sqlite+aiosqlite:///{path}")
    tasks = DatabaseTaskStore(engine)
    agent = ParseDict(card(url), AgentCard())

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(engine.dispose)
        if guarded:
            ledger = holdback.Ledger(
                f"{directory}/effects.db",
                issuer=SUPPLIER,
                signer=holdback.SigningKey.generate(),
                trust_message=True,
            )
            effect = ledger.effect("purchase_order", lease=30)(place)
            effect.undo(void)
            await stack.enter_async_context(ledger.running())
            agent = await ledger.advertise(agent)
            executor = ledger.wrap(Procurement(effect))
            handler = DefaultRequestHandler(executor, tasks, agent, plugins=ledger.plugins(tasks))
        else:
            handler = DefaultRequestHandler(Procurement(place), tasks, agent)
        stack.push_async_callback(handler.aclose)
        routes = create_agent_card_routes(agent) + create_jsonrpc_routes(handler, "/")
        server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning"))
        serving = asyncio.create_task(server.serve([listener]))
        print("ready", flush=True)
        while await asyncio.to_thread(sys.stdin.readline):
            print(url, flush=True)
        server.should_exit = True
        await serving


if __name__ == "__main__":
    asyncio.run(main(**json.loads(input())))
