"""The Python peer. README.md describes it."""

import asyncio
import json
import os
import socket
import sys
from datetime import UTC, datetime

import holdback

config = json.loads(sys.argv[1])


def say(**answer):
    print(json.dumps(answer), flush=True)


async def commands():
    """Says that the peer is ready, and gives its input's lines. At their end, it exits."""
    say(id=0)
    while line := await asyncio.to_thread(sys.stdin.readline):
        yield json.loads(line)
    os._exit(0)


async def supply():
    # A buyer starts sooner without these.
    import httpx
    import uvicorn
    from a2a.helpers import new_task_from_user_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCard
    from starlette.applications import Starlette

    lease = config["lease_ms"] / 1000
    http = httpx.AsyncClient(base_url=config["erp"], timeout=lease)
    ledger = holdback.Ledger(
        config["store"],
        issuer="https://supplier.example",
        signer=holdback.SigningKey.load(config["key"]),
        trust_message=True,
    )

    async def erp(path, key, item=None):
        return (await http.post(path, json={"key": key, "item": item})).json()

    @ledger.effect("purchase_order", lease=lease)
    async def place(item, *, key):
        return await erp("/place", key, item)

    @place.undo
    async def void(item, *, key):
        await erp("/void", key, item)

    @place.verify
    async def is_void(*, key):
        return not await erp("/is-open", key)

    class Agent(AgentExecutor):
        async def execute(self, context, event_queue):
            text = context.get_user_input()
            if not context.current_task:
                await event_queue.enqueue_event(new_task_from_user_message(context.message))
            updater = TaskUpdater(event_queue, context.task_id, context.context_id)
            if text.startswith("ask"):
                return await updater.requires_input()
            await place(text)
            if text.startswith("hang"):
                await asyncio.Event().wait()
            await updater.add_artifact([new_text_part("ordered")])
            await updater.complete()

        async def cancel(self, context, event_queue):
            pass

    interface = {"url": config["url"], "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
    card = await ledger.advertise(
        AgentCard(
            name="Python",
            description="Orders things.",
            version="1",
            default_input_modes=["text/plain"],
            default_output_modes=["text/plain"],
            skills=[
                {"id": "procure", "name": "Procure", "description": "Orders.", "tags": ["buy"]}
            ],
            capabilities={"streaming": config["streaming"]},
            supported_interfaces=[interface],
        )
    )
    tasks = InMemoryTaskStore()
    handler = DefaultRequestHandler(
        ledger.wrap(Agent()), tasks, card, plugins=ledger.plugins(tasks)
    )
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    async with ledger.running(), asyncio.TaskGroup() as running:
        running.create_task(server.serve([socket.socket(fileno=config["fd"])]))
        await anext(commands())


class Buyer:
    def __init__(self):
        self.gate = holdback.Gate(
            config["store"],
            delegator="https://buyer.example",
            credentials=lambda peer: holdback.Credentials(),
        )
        self.suppliers = {}

    async def set_budget(self, name, limit):
        await self.gate.set_budget(name, limit)

    async def delegate(self, url, text, deadline=None, **terms):
        if url not in self.suppliers:
            self.suppliers[url] = await self.gate.connect(url)
        deadline = deadline and datetime.fromtimestamp(deadline / 1000, UTC)
        return (await self.suppliers[url].delegate(text, deadline=deadline, **terms)).id

    async def revoke(self, key):
        await (await self.gate.find(key)).revoke()

    async def answer(self, key, text):
        await (await self.gate.find(key)).answer(text)

    async def settled(self, key):
        return (await (await self.gate.find(key)).settled()).reason

    async def result(self, key):
        task = await (await self.gate.find(key)).result()
        return [artifact.parts[0].text for artifact in task.artifacts]

    async def obey(self, id, do, **fields):
        try:
            say(id=id, ok=await getattr(self, do)(**fields))
        except Exception as error:
            code = error.code if isinstance(error, holdback.HoldbackError) else "other"
            say(id=id, error=code, message=repr(error))

    async def listen(self):
        async with asyncio.TaskGroup() as obeying:
            async for command in commands():
                obeying.create_task(self.obey(**command))


async def buy():
    buyer = Buyer()
    if config["worker"]:
        async with buyer.gate.running():
            await buyer.listen()
    await buyer.listen()


asyncio.run(supply() if config["role"] == "supplier" else buy())
