"""A supplier that can prove it undid an order. Run it with: python supplier.py PORT

It keeps its key and its ledger in the current directory.
"""

import asyncio
import contextlib
import socket
import sys
from pathlib import Path

import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

import holdback

orders: dict[str, str] = {}  # Stands for the ERP.

if not Path("supplier.jwk").exists():
    holdback.SigningKey.generate().save("supplier.jwk")

ledger = holdback.Ledger(
    "effects.db",
    issuer="https://supplier.example",
    signer=holdback.SigningKey.load("supplier.jwk"),
    trust_message=True,  # Only because this server authenticates nobody.
)


@ledger.effect("purchase_order", lease=30)
async def place(order: str, *, key: str) -> str:  # Its intent is saved first.
    orders[key] = order
    print(f"placed {order!r}", flush=True)
    return key


@place.undo
async def void(order: str, *, key: str) -> None:  # May run for an order that never landed.
    orders.pop(key, None)
    print(f"voided {order!r}", flush=True)


@place.verify
async def is_void(*, key: str) -> bool:
    return key not in orders


class Procurement(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        task = context.current_task or new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        reference = await place(context.get_user_input())
        await updater.add_artifact([new_text_part(f"purchase order {reference}")])
        await asyncio.sleep(3)  # Time for the buyer to change its mind.
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The ledger stops `execute`, undoes its effects and ends the task."""


def card_at(url: str) -> AgentCard:
    return AgentCard(
        name="Acme",
        description="Sells office furniture.",
        version="1",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="procure", name="Procure", description="Orders it.", tags=["buy"])],
    )


async def main(port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"

    tasks = InMemoryTaskStore()
    card = await ledger.advertise(card_at(url))
    handler = DefaultRequestHandler(
        ledger.wrap(Procurement()), tasks, card, plugins=ledger.plugins(tasks)
    )
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))

    async with ledger.running():  # Resumes any undo that a crash left owed.
        print(f"listening on {url}", flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


if __name__ == "__main__":
    if len(sys.argv) != 2 or not sys.argv[1].isdecimal():
        sys.exit("usage: python supplier.py PORT")
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(main(int(sys.argv[1])))
