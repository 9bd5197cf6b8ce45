"""A real a2a-sdk server with a real ledger, whose back office is a list."""

import asyncio
import contextlib
import logging
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from holdback._clock import Clock
from holdback._handlers import Fee
from holdback._keys import SigningKey
from holdback._ledger import Irreversible, Ledger, NotYet
from holdback._money import MoneyLike
from holdback.testing._loopback import listen, serving


@dataclass
class Order:
    key: str
    text: str
    """What the buyer asked for."""
    open: bool = True
    _ending: asyncio.Future[bool] = field(default_factory=asyncio.Future, repr=False, compare=False)

    def complete(self) -> None:
        """Lets the order's task complete, unless it has ended."""
        self._end(True)

    def fail(self) -> None:
        """Makes the order's task fail, unless it has ended."""
        self._end(False)

    def _end(self, completed: bool) -> None:
        if not self._ending.done():
            self._ending.set_result(completed)


class FakeSupplier:
    """An A2A supplier in this process, on a loopback port: `async with FakeSupplier() as acme`.

    Each task places one order, and then works until the test completes or fails it, or the buyer
    revokes it. With `cooperative=False` it is a plain agent, which cancels the task and leaves the
    order open. Its one skill, "procure", demands `scopes` on the card; no token is checked.
    """

    url: str

    def __init__(
        self, *, cooperative: bool = True, scopes: Sequence[str] = (), clock: Clock | None = None
    ) -> None:
        self.orders: list[Order] = []
        """Every order that was placed, oldest first."""
        self.down = False
        """While true, every new request gets HTTP 503."""
        self.undo: Literal["succeeds", "not_yet", "irreversible"] = "succeeds"
        self.fee: MoneyLike | None = None
        """What an undo that succeeds charges."""
        self._cooperative = cooperative
        self._scopes = list(scopes)
        self._clock = clock
        self._placed: asyncio.Queue[Order] = asyncio.Queue()
        self._stack = contextlib.AsyncExitStack()

    @property
    def open_orders(self) -> list[Order]:
        return [order for order in self.orders if order.open]

    async def next_order(self) -> Order:
        """Waits for an order that this method has not returned yet."""
        return await self._placed.get()

    async def __aenter__(self) -> Self:
        async with contextlib.AsyncExitStack() as stack:
            listener, self.url = listen()
            stack.enter_context(listener)
            handler = await self._handler(stack)
            routes = create_agent_card_routes(handler.agent_card)
            self._app = Starlette(routes=routes + create_jsonrpc_routes(handler, "/"))
            await stack.enter_async_context(serving(self._serve, listener))
            stack.push_async_callback(_close_quietly, handler)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def _handler(self, stack: contextlib.AsyncExitStack) -> DefaultRequestHandler:
        tasks = InMemoryTaskStore()
        if not self._cooperative:
            agent = _Agent(lambda text, task_id: self._place(text, key=task_id), self.orders)
            return DefaultRequestHandler(agent, tasks, self._card())
        ledger = Ledger(
            Path(stack.enter_context(tempfile.TemporaryDirectory()), "effects.db"),
            issuer=self.url,
            signer=SigningKey.generate(),
            trust_message=True,
            clock=self._clock,
        )
        stack.push_async_callback(ledger.close)
        place = ledger.effect("purchase_order", lease=60)(self._place)
        place.undo(self._void)
        await stack.enter_async_context(ledger.running())
        executor = ledger.wrap(_Agent(lambda text, _: place(text), self.orders))
        card = await ledger.advertise(self._card())
        return DefaultRequestHandler(executor, tasks, card, plugins=ledger.plugins(tasks))

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (Response(status_code=503) if self.down else self._app)(scope, receive, send)

    async def _place(self, text: str, *, key: str) -> int:
        self.orders.append(Order(key, text))
        self._placed.put_nowait(self.orders[-1])
        return len(self.orders) - 1

    async def _void(self, text: str, *, key: str) -> Fee | None:
        if self.undo != "succeeds":
            raise NotYet if self.undo == "not_yet" else Irreversible
        for order in self.orders:
            order.open = order.open and order.key != key
        return None if self.fee is None else Fee(self.fee)

    def _card(self) -> AgentCard:
        about = {"name": "Fake supplier", "description": "Places one order for each task."}
        skill: dict[str, object] = {"id": "procure", "tags": ["procurement"], **about}
        schemes = {}
        if self._scopes:
            skill["securityRequirements"] = [{"schemes": {"bearer": {"list": self._scopes}}}]
            schemes["bearer"] = {"httpAuthSecurityScheme": {"scheme": "Bearer"}}
        interface = {"url": f"{self.url}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        card = {
            **about,
            "version": "1",
            "supportedInterfaces": [interface],
            "capabilities": {"streaming": True},
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "securitySchemes": schemes,
            "skills": [skill],
        }
        return ParseDict(card, AgentCard())


class _Agent(AgentExecutor):
    def __init__(self, place: Callable[[str, str], Awaitable[int]], orders: list[Order]) -> None:
        self._place = place
        self._orders = orders

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message is not None
        task = context.current_task or new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        order = self._orders[await self._place(context.get_user_input(), task.id)]
        await updater.add_artifact([new_text_part(f"ordered {order.text}")], name="order")
        await (updater.complete() if await order._ending else updater.failed())

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


async def _close_quietly(handler: DefaultRequestHandler) -> None:
    """a2a-sdk warns of each task that is still working, which a test may well leave behind."""

    def is_news(record: logging.LogRecord) -> bool:
        return not record.getMessage().startswith("Dispatcher task is not running")

    logger = logging.getLogger("a2a.server.events.event_queue_v2")
    logger.addFilter(is_news)
    try:
        await handler.aclose()
    finally:
        logger.removeFilter(is_news)
