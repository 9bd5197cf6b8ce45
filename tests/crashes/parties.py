"""The buyer's and the supplier's programs, written as a user would write them.

Each has a line to the test. On it they reach the downstream system, and say what they are about to
send or save. They wait for the answer, so the test can kill them at exactly that moment.
"""

import asyncio
import contextlib
import json
import logging
import sqlite3
import ssl
from datetime import UTC, datetime

import httpx
import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import DatabaseTaskStore, InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, TaskState
from sqlalchemy.ext.asyncio import create_async_engine
from starlette.applications import Starlette

import holdback
from holdback._store import sqlite
from holdback.store import NoRow

DAY = 86_400
LEASE, STALE_AFTER, DEADLINE = DAY, 10 * DAY, 20 * DAY
START = 1_800_000_000
POLL_AFTER = 5
HOLD = 125_000


class Party(logging.Handler):
    """A process's line to the test, and its clock, which the test moves."""

    def __init__(self, line, seconds):
        super().__init__(logging.WARNING)
        self.line = line
        self.seconds = seconds

    def ask(self, *question):
        with self.lock:
            self.line.send(question)
            return self.line.recv()

    def emit(self, record):
        self.ask("complain", self.format(record))

    def now(self):
        return self.seconds.value * 1000

    async def sleep_until(self, at):
        while self.now() < at:
            await asyncio.sleep(0.05)

    async def until(self, *question):
        while not self.ask(*question):
            await asyncio.sleep(0.05)

    async def insist(self, call):
        while True:
            try:
                return await call()
            except sqlite3.OperationalError as error:
                self.ask("complain", str(error))
                await asyncio.sleep(0.1)

    @contextlib.contextmanager
    def saving(self, store, what):
        self.ask("save_point", store, what, "before")
        try:
            yield
        except sqlite3.OperationalError:
            self.ask("save_failed")
            raise
        self.ask("save_point", store, what, "after")


class AnnouncingStore:
    """The built-in store, behind the store protocol.

    It announces each commit that changes something. How often a state is saved as it was, or a
    commit conflicts, depends on timing, and a crash there is no new case.
    """

    dialect = "sqlite"

    def __init__(self, party, path):
        self.party = party
        self.path = path
        self.inner = sqlite.SqliteStore(str(path))
        self.one_at_a_time = asyncio.Lock()

    async def read(self, statement):
        return await self.inner.read({"sql": statement._asdict()})

    async def write(self, statements):
        async with self.one_at_a_time:
            is_new_case = self.party.ask("is_counting") and self.would_change(statements)
            announced = self.party.saving(self.path.stem, describe(statements))
            with announced if is_new_case else contextlib.nullcontext():
                if not await self.inner.commit({"sql": [it._asdict() for it in statements]}):
                    raise NoRow(statements[0].name)
            return [[] for _ in statements]

    def would_change(self, statements):
        """Tries the transaction, and rolls it back."""
        [first, *rest] = statements
        if not rest and "version = " in first.sql and "state = " not in first.sql:
            return False
        with contextlib.closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            return all(
                db.execute(it.sql, it.parameters).rowcount or not it.guard for it in statements
            )


def describe(statements):
    """The events that a transaction records, or else what its first statement does."""
    records = (it.parameters.values() for it in statements if "_records_" in it.name)
    lines = [value for values in records for value in values if str(value).startswith("{")]
    events = "+".join(json.loads(line)["event"] for line in lines)
    return events or statements[0].name.rpartition("_")[0]


class DurableTasks(DatabaseTaskStore):
    """a2a-sdk's own store. Its commits are not atomic with the ledger's, so they count too."""

    def __init__(self, party, path):
        super().__init__(create_async_engine(f"sqlite+aiosqlite:///{path}"))
        self.party = party
        self.states = set()

    async def save(self, task, context):
        if task.status.state in self.states:
            return await super().save(task, context)
        self.states.add(task.status.state)
        with self.party.saving("tasks", TaskState.Name(task.status.state)):
            await super().save(task, context)
        self.party.ask("task_is", TaskState.Name(task.status.state))


class PassingTasks(InMemoryTaskStore):
    def __init__(self, party):
        super().__init__()
        self.party = party

    async def save(self, task, context):
        await super().save(task, context)
        self.party.ask("task_is", TaskState.Name(task.status.state))


class Procurement(AgentExecutor):
    def __init__(self, party, place):
        self.party = party
        self.place = place

    async def execute(self, context, event_queue):
        task = new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        await self.place(context.get_user_input())
        await self.party.until("may_complete")
        await TaskUpdater(event_queue, task.id, task.context_id).complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def supplier(party, story, folder, url, listener):
    ledger = holdback.Ledger(
        AnnouncingStore(party, folder / "effects.db"),
        issuer="https://supplier.example",
        signer=holdback.SigningKey.load(folder / "key.jwk"),
        trust_message=True,
        # Until the fault the receipt comes with the answer, so that every run has the same saves.
        answer_within=600 if party.ask("is_counting") else 0,
        clock=party,
    )

    @ledger.effect("purchase_order", lease=LEASE)
    async def place(item, *, key):
        party.ask("place", key)

    @place.undo
    async def void(item, *, key):
        party.ask("void", key)

    @place.verify
    async def is_void(*, key):
        return not party.ask("is_open", key)

    plain = AgentCard(
        name="Acme",
        supported_interfaces=[
            AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=AgentCapabilities(streaming=True),
    )
    card = await party.insist(lambda: ledger.advertise(plain))
    tasks = DurableTasks(party, folder / "tasks.db") if story.durable else PassingTasks(party)
    if story.durable:
        await tasks.initialize()
    executor = ledger.wrap(Procurement(party, place))
    handler = DefaultRequestHandler(executor, tasks, card, plugins=ledger.plugins(tasks))
    app = Starlette(routes=create_agent_card_routes(card) + create_jsonrpc_routes(handler, "/"))
    async with ledger.running():
        party.ask("listening")
        config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", loop="asyncio")
        await uvicorn.Server(config).serve([listener])


async def buyer(party, story, folder, url):
    async def announce(request):
        if request.method == "POST":
            party.ask("send", json.loads(request.content))

    gate = holdback.Gate(
        AnnouncingStore(party, folder / "holds.db"), delegator="https://buyer.example", clock=party
    )
    no_roots = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading them takes longer than the run.
    http = httpx.AsyncClient(verify=no_roots, timeout=None, event_hooks={"request": [announce]})
    terms = {
        "hold": "1250.00 USD",
        "key": "req-812",
        "budget": "q4",
        "settle": "manual" if story.plot == "returned" else "on_completion",
        "poll_after": POLL_AFTER,
        "stale_after": STALE_AFTER,
        "deadline": datetime.fromtimestamp(START + DEADLINE, UTC),
    }
    await party.insist(lambda: gate.set_budget("q4", "50000.00 USD"))
    await party.until("is_listening")
    acme = await gate.connect(url, http=http, updates=story.updates)
    async with gate.running():
        order = await party.insist(lambda: acme.delegate("40 chairs", **terms))
        if story.plot != "completed" and order.view.obligation != "closed":
            await (order.result() if story.plot == "returned" else party.until("may_revoke"))
            await party.insist(order.revoke)
        await order.settled()
        party.ask("settled")
        await asyncio.Future()


def main(program, line, seconds, *arguments):
    party = Party(line, seconds)
    logging.getLogger("holdback").addHandler(party)
    # What fails inside a request is logged by the server.
    logging.getLogger("a2a").addHandler(party)
    logging.getLogger("a2a").setLevel(logging.ERROR)
    sqlite._BUSY_SECONDS = 0.2  # Every locked case would otherwise wait half a minute.
    asyncio.run(program(party, *arguments))
