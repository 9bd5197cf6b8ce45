"""The Python peer. README.md describes it."""

import asyncio
import dataclasses
import json
import os
import socket
import sys
from datetime import UTC, datetime
from decimal import Decimal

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


# The supplier. Its servers are imported late, because a buyer starts sooner without them.


class Shop:
    def __init__(self, authorization_of):
        import httpx

        lease = config["lease_ms"] / 1000
        self.http = httpx.AsyncClient(base_url=config["erp"], timeout=lease)
        callers = {f"Bearer {token}": name for token, name in config.get("callers", {}).items()}
        self.ledger = holdback.Ledger(
            config["store"],
            issuer="https://supplier.example",
            signer=holdback.SigningKey.load(config["key"]),
            delegator_of=lambda context: callers.get(authorization_of(context)),
            trust_message="callers" not in config,
        )

        @self.ledger.effect("purchase_order", lease=lease)
        async def place(item, *, key):
            return await self.erp("/place", key, item)

        @place.undo
        async def void(item, *, key):
            await self.erp("/void", key, item)

        @place.verify
        async def is_void(*, key):
            return not await self.erp("/is-open", key)

        @self.ledger.effect("stall", lease=lease)
        async def stall(item, *, key):
            try:
                await asyncio.Event().wait()
            finally:
                await self.erp("/stopped", key, item)

        stall.undo(lambda item, *, key: None)
        self.place, self.stall = place, stall

    async def erp(self, path, key, item=None, **options):
        return (await self.http.post(path, json={"key": key, "item": item}, **options)).json()


async def over_a2a():
    from a2a.helpers import new_task_from_user_message, new_text_part
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
    from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
    from a2a.types import AgentCard
    from starlette.applications import Starlette

    shop = Shop(lambda context: context.state["headers"].get("authorization"))

    class Agent(AgentExecutor):
        async def execute(self, context, event_queue):
            text = context.get_user_input()
            if not context.current_task:
                await event_queue.enqueue_event(new_task_from_user_message(context.message))
            updater = TaskUpdater(event_queue, context.task_id, context.context_id)
            if text.startswith("pause"):
                await shop.erp("/pause", context.task_id, text, timeout=None)
            if text.startswith(("ask", "pause")):
                return await updater.requires_input()
            if text.startswith("auth"):
                return await updater.requires_auth()
            await (shop.stall if text.startswith("stall") else shop.place)(text)
            if text.startswith("hang"):
                await asyncio.Event().wait()
            await updater.add_artifact([new_text_part("ordered")])
            await updater.complete()

        async def cancel(self, context, event_queue):
            pass

    interface = {"url": config["url"], "protocol_binding": "JSONRPC", "protocol_version": "1.0"}
    card = await shop.ledger.advertise(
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
        ),
        scopes=config.get("scopes"),
    )
    tasks = InMemoryTaskStore()
    handler = DefaultRequestHandler(
        shop.ledger.wrap(Agent()), tasks, card, plugins=shop.ledger.plugins(tasks)
    )
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/")
    return shop.ledger, Starlette(routes=routes)


async def over_mcp():
    from fastmcp import FastMCP
    from fastmcp.server.dependencies import get_http_request

    import holdback.mcp

    shop = Shop(lambda context: get_http_request().headers.get("authorization"))
    server = FastMCP("Python")
    guard = holdback.mcp.Guard(server, shop.ledger)

    @guard.tool()
    async def order(item: str) -> str:
        await shop.place(item)
        return "ordered"

    @server.tool()
    async def unguarded(item: str) -> str:
        await shop.erp("/place", "unguarded", item)
        return "ordered"

    return shop.ledger, server.http_app("/mcp")


async def supply():
    import uvicorn

    ledger, app = await (over_mcp() if config.get("protocol") == "mcp" else over_a2a())
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    async with ledger.running(), asyncio.TaskGroup() as running:
        running.create_task(server.serve([socket.socket(fileno=config["fd"])]))
        await anext(commands())


# The buyer.


INVOICE = holdback.Recipe("invoice", price=lambda it: it["total"], ref=lambda it: it["id"])


class MoneyCommands:
    async def set_budget(self, name, limit, **terms):
        await self.gate.set_budget(name, limit, **terms)

    async def budget(self, name):
        budget = await self.gate.budget(name)
        return plain(budget, but="name") | {"available": budget.available.minor_units}

    async def freeze(self, name, **who):
        await self.gate.freeze(name, **who)

    async def unfreeze(self, name, **who):
        await self.gate.unfreeze(name, **who)

    async def declare_unit(self, code, decimals):
        await self.gate.declare_unit(code, decimals)

    async def journal(self, **query):
        return [plain(entry) async for entry in self.gate.journal(**with_times(query))]

    async def delegations(self, **query):
        return [order.id async for order in self.gate.delegations(**with_times(query))]

    async def books(self, key):
        order = await self.gate.find(key)
        names = ("amount", "held", "approval", "needs", "actor", "labels", "references")
        return {name: getattr(order.view, name) for name in names} | {"total": str(order.total)}

    async def look(self, key):
        self.seen[key] = await self.gate.find(key)
        return await self.books(key)

    async def raise_to(self, key, amount, **who):
        await (await self.gate.find(key)).raise_to(amount, **who)

    async def accept(self, key, **options):
        await (await self.gate.find(key)).accept(**options)

    async def acknowledge(self, key, **who):
        await (await self.gate.find(key)).acknowledge(**who)

    async def approved(self, key):
        return (await (await self.gate.find(key)).approved()).approval

    async def take_back(self, key, **options):
        return (await (await self.gate.find(key)).take_back(**options)).view._asdict()

    async def returned(self, key, timeout=None, **options):
        back = await (await self.gate.find(key)).take_back(**options)
        return (await back.settled(timeout and timeout / 1000))._asdict()

    async def approve(self, **fields):
        await self.sign(holdback.Delegation.approve, **fields)

    async def deny(self, **fields):
        await self.sign(holdback.Delegation.deny, **fields)

    async def correct(self, **fields):
        await self.sign(holdback.Delegation.correct, **fields)

    async def sign(self, method, key, signer=None, **fields):
        order = self.seen.pop(key, None) or await self.gate.find(key)
        signer = holdback.SigningKey.load(signer) if signer else self.oversight
        await method(order, signer=signer, **fields)


def plain(record, but=None):
    """A budget or an entry, in minor units and Unix milliseconds."""

    def value(it):
        match it:
            case holdback.Money():
                return it.minor_units
            case Decimal():
                return holdback.Money(abs(it), record.currency).minor_units * int(it.compare(0))
            case datetime():
                return round(it.timestamp() * 1000)
        return it

    names = (field.name for field in dataclasses.fields(record))
    return {name: value(getattr(record, name)) for name in names if name != but}


def with_times(fields):
    times = ("deadline", "since", "until")
    return {
        name: datetime.fromtimestamp(it / 1000, UTC) if it and name in times else it
        for name, it in fields.items()
    }


class Buyer(MoneyCommands):
    def __init__(self):
        found, webhook = config.get("credentials", {}), config.get("webhook")
        self.oversight = config.get("oversight") and holdback.SigningKey.load(config["oversight"])
        self.gate = holdback.Gate(
            config["store"],
            delegator="https://buyer.example",
            oversight=self.oversight,
            credentials=None if found is False else lambda peer: holdback.Credentials(**found),
            webhook=webhook and holdback.Webhook(**webhook),
            recipes=[INVOICE] if config.get("reader") else [],
            require_budget=config.get("require_budget", False),
        )
        self.suppliers, self.seen = {}, {}
        self.order = config.get("recipe") and guard(self.gate, **config["recipe"])

    async def connect(self, url, headers=None, mcp=False, resume=False, **options):
        if headers:
            import httpx

            options["http"] = httpx.AsyncClient(headers=headers)
        if not mcp:
            self.suppliers[url] = await self.gate.connect(url, **options)
            return
        import holdback.mcp

        if resume:
            await holdback.mcp.resume(self.gate, url, **options)
        else:
            self.suppliers[url] = await holdback.mcp.connect(self.gate, url, **options)

    async def delegate(self, url, follows=None, **terms):
        work = work_in(terms)
        terms = in_seconds(with_times(terms))
        if url not in self.suppliers:
            await self.connect(url)
        if follows:
            return (await (await self.gate.find(follows)).follow_up(work, **terms)).id
        return (await self.suppliers[url].delegate(work, **terms)).id

    async def perform(self, request, **terms):
        return (await self.order(request, **in_seconds(terms))).id

    async def view(self, key):
        view = (await self.gate.find(key)).view
        names = ("task", "task_id", "obligation", "reason", "held", "spent", "last_error")
        if self.order:
            names += ("basis", "disputed")
        return {it: getattr(view, it) for it in names} | {
            "escalation": view.detail.get("escalation")
        }

    async def revoke(self, key):
        await (await self.gate.find(key)).revoke()

    async def answer(self, key, text, hold=None):
        await (await self.gate.find(key)).answer(text, hold=hold)

    async def rule(self, key, verdict):
        delegation = await self.gate.find(key)
        await delegation.rule(verdict, by="operator", reason="checked", signer=self.oversight)

    async def settled(self, key, timeout=None):
        return (await (await self.gate.find(key)).settled(timeout and timeout / 1000)).reason

    async def result(self, key):
        result = await (await self.gate.find(key)).result()
        if hasattr(result, "output"):
            return [block.text for block in result.output.content if block.type == "text"]
        holders = getattr(result, "artifacts", [result])
        return [part.text for it in holders for part in it.parts if part.HasField("text")]

    async def run_due(self):
        return await self.gate.run_due()

    async def push(self, headers, body):
        try:
            await self.gate.receive_push(headers, body)
        except holdback.NotAllowed:
            return False
        return True

    async def obey(self, id, do, **fields):
        try:
            say(id=id, ok=await getattr(self, do)(**fields))
        except Exception as error:
            code = error.code if isinstance(error, holdback.HoldbackError) else "other"
            say(id=id, error=code, message=repr(error), detail=getattr(error, "detail", None))

    async def listen(self):
        async with asyncio.TaskGroup() as obeying:
            async for command in commands():
                obeying.create_task(self.obey(**command))


def guard(gate, url, steps, **options):
    import httpx

    http = httpx.AsyncClient(base_url=url, timeout=None)

    def posting(step):
        async def post(subject, *, key):
            response = await http.post(step, json={"subject": subject, "key": key})
            if response.status_code == 409:
                raise holdback.NotApplied
            if response.status_code != 200:
                raise RuntimeError(response.status_code)
            return response.json()

        return post

    options = in_seconds(options) | {step: posting(step) for step in steps}
    return gate.effect("order", supplier=url, **options)(posting("call"))


def in_seconds(fields):
    durations = ("send_within", "confirm_within", "lease", "lag", "key_lasts")
    return {name: it / 1000 if it and name in durations else it for name, it in fields.items()}


def work_in(fields):
    """Takes the work out of a `delegate` command, which leaves its terms."""
    if "data" in fields:
        return json.loads(fields.pop("data"))
    if "tool" in fields:
        return {"name": fields.pop("tool"), "arguments": fields.pop("arguments", {})}
    if "message" in fields:
        from a2a.types import Message
        from google.protobuf.json_format import ParseDict

        return ParseDict(fields.pop("message"), Message())
    return fields.pop("text")


async def buy():
    buyer = Buyer()
    if config["worker"]:
        async with buyer.gate.running():
            await buyer.listen()
    await buyer.listen()


asyncio.run(supply() if config["role"] == "supplier" else buy())
