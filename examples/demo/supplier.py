"""The supplier's process: a stock a2a-sdk server with three agents.

/plain and /guarded run the same procurement agent, without and with a ledger. /review is a plain
agent that asks a question. It prints its port, and ends when its standard input does.
"""

import asyncio
import socket
import sys
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from erp import Erp
from serving import Agent, card, end_with_parent, mount
from starlette.applications import Starlette

import holdback


class Procurement(Agent):
    def __init__(self, place: Callable[[str, str], Awaitable[object]]) -> None:
        self._place = place

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = await self.begin(context, event_queue)
        await updater.start_work()
        await self._place(context.get_user_input(), updater.task_id)
        if "today" not in context.get_user_input():
            await asyncio.Event().wait()  # The factory never confirms a date.
        await updater.complete()


class Review(Agent):
    def __init__(self, erp: Erp) -> None:
        self._erp = erp

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        updater = await self.begin(context, event_queue)
        if context.current_task is None:
            self._erp.take_slot(updater.task_id)
            await updater.requires_input(new_text_message("Which branch?"))
        else:
            self._erp.free_slot(updater.task_id)
            await updater.complete()


async def main(directory: Path, port: int) -> None:
    erp = Erp(directory)
    ledger = holdback.Ledger(
        directory / "effects.db",
        issuer="https://supplier.example",
        signer=holdback.SigningKey.load(directory / "supplier.jwk"),
        answer_within=0.5,
    )

    @ledger.effect("purchase_order", lease=10)
    def place(item: str, *, key: str) -> None:
        erp.place("guarded", item, reference=key)

    @place.undo
    def void(item: str, *, key: str) -> None:
        if erp.voids_are_held_up():
            raise holdback.NotYet
        erp.void(reference=key)

    @place.verify
    def is_void(*, key: str) -> bool:
        return not erp.is_open(reference=key)

    listener = socket.create_server(("127.0.0.1", port))
    port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    tasks = InMemoryTaskStore()
    handlers = {
        "/plain": DefaultRequestHandler(
            Procurement(lambda item, task: asyncio.to_thread(erp.place, "plain", item, task)),
            InMemoryTaskStore(),
            card(f"{url}/plain/", "procure"),
        ),
        "/guarded": DefaultRequestHandler(
            ledger.wrap(Procurement(lambda item, task: place(item))),
            tasks,
            await ledger.advertise(card(f"{url}/guarded/", "procure")),
            plugins=ledger.plugins(tasks),
        ),
        "/review": DefaultRequestHandler(
            Review(erp), InMemoryTaskStore(), card(f"{url}/review/", "code-review")
        ),
    }
    app = Starlette(routes=[mount(path, handler, erp) for path, handler in handlers.items()])
    async with ledger.running():
        print(port, flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


if __name__ == "__main__":
    threading.Thread(target=end_with_parent, daemon=True).start()
    asyncio.run(main(Path(sys.argv[1]), int(sys.argv[2])))
