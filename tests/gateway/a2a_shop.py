"""A supplier on the official Python SDK that has never heard of Holdback, and its order API.

The first word of a message says what the agent does:

    quote   answers with a message, and orders nothing
    look    completes a task, and orders nothing
    void    voids the order that the second word names, and completes
    sell    orders, and answers with a message
    ask     asks a question, and takes the answer as its message
    wait    orders, and completes once `release` is set
    fail    orders, and fails
    other   orders, and completes with the order as its artifact
"""

import asyncio
import json
import socket
import threading
from typing import Any, NamedTuple, Self

import uvicorn
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryPushNotificationConfigStore, InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

DIALECTS = [
    (version, binding) for version in ("1.0", "0.3") for binding in ("JSONRPC", "HTTP+JSON")
]


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def is_send(self) -> bool:
        return b'"message"' in self.body

    @property
    def message(self) -> Any:
        body = json.loads(self.body)
        return body.get("params", body)["message"]


class Shop(AgentExecutor):
    def __init__(self) -> None:
        self.orders: list[dict[str, Any]] = []
        self.seen: list[Seen] = []
        self.release = threading.Event()
        self.answer_when = threading.Event()
        """A send is taken at once, and its answer is kept back while this is clear."""
        self.answer_when.set()
        self.loses_next_answer = False
        self.voids = True
        self.other_card: Any = None
        """What is served at /card.json."""

        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        handler = DefaultRequestHandler(
            self,
            InMemoryTaskStore(),
            self.card("order"),
            push_config_store=InMemoryPushNotificationConfigStore(),
            extended_agent_card=self.card("order", "rebate"),
        )
        self._app = Starlette(
            routes=[
                Route("/api/orders", self._orders, methods=["GET", "POST"]),
                Route("/api/orders/{id:int}", self._order, methods=["GET", "DELETE"]),
                Route("/card.json", lambda _: JSONResponse(self.other_card)),
                *create_agent_card_routes(self.card("order")),
                *create_jsonrpc_routes(handler, "/a2a/jsonrpc", enable_v0_3_compat=True),
                *create_rest_routes(handler, enable_v0_3_compat=True, path_prefix="/a2a/json"),
            ]
        )
        config = uvicorn.Config(
            self._tap,
            interface="asgi3",
            lifespan="off",
            log_config=None,
            timeout_graceful_shutdown=0,
        )
        self._server = uvicorn.Server(config)
        threading.Thread(target=self._server.run, args=[[listener]], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release.set()
        self.answer_when.set()
        self._server.should_exit = True

    def standing(self) -> list[str]:
        return [order["item"] for order in self.orders if order["status"] == "placed"]

    def sends(self) -> list[Seen]:
        return [request for request in self.seen if request.is_send]

    def card(self, *skills: str) -> AgentCard:
        paths = {"JSONRPC": "/a2a/jsonrpc", "HTTP+JSON": "/a2a/json"}
        interfaces = [
            {"url": self.url + paths[binding], "protocolBinding": binding, "protocolVersion": it}
            for it, binding in DIALECTS
        ]
        grpc = self.url.removeprefix("http://")
        interfaces.append({"url": grpc, "protocolBinding": "GRPC", "protocolVersion": "1.0"})
        can = dict.fromkeys(["streaming", "pushNotifications", "extendedAgentCard"], True)
        card = {
            "name": "Shop",
            "description": "Sells furniture.",
            "version": "1",
            "supportedInterfaces": interfaces,
            "capabilities": can,
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": it, "name": it, "description": it, "tags": [it]} for it in skills],
            "signatures": [{"protected": "e30", "signature": "c2lnbmVk"}],
        }
        return ParseDict(card, AgentCard())

    def place(self, item: str, reference: str | None) -> dict[str, Any]:
        order = {"item": item, "reference": reference, "status": "placed", "total": "12.50"}
        self.orders.append({"id": str(len(self.orders))} | order)
        return self.orders[-1]

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        text = context.get_user_input()
        word = text.split(" ")[0]
        reference = MessageToDict(context.message.metadata).get("reference")
        if word in ("quote", "sell"):
            said = json.dumps(self.place(text, reference)) if word == "sell" else "12.50 USD"
            reply = new_text_message(said, context_id=context.context_id)
            return await event_queue.enqueue_event(reply)

        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if word == "ask":
            return await task.requires_input(new_text_message("Which wood?"))
        await task.start_work()
        if word == "void":
            self.orders[int(text.split(" ")[1])]["status"] = "void"
        if word in ("look", "void"):
            return await task.complete()
        order = self.place(text, reference)
        if word == "fail":
            return await task.failed()
        if word == "wait":
            await asyncio.to_thread(self.release.wait)
        await task.add_artifact([new_data_part(order)])
        await task.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    async def _orders(self, request: Request) -> Response:
        if request.method == "POST":
            return JSONResponse(self.place(**await request.json()))
        wanted = request.query_params["reference"]
        return JSONResponse({"orders": [it for it in self.orders if it["reference"] == wanted]})

    async def _order(self, request: Request) -> Response:
        order = self.orders[request.path_params["id"]]
        if request.method == "DELETE" and self.voids:
            order["status"] = "void"
        return JSONResponse(order)

    async def _tap(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        seen = Seen(request.method, scope["path"], dict(request.headers), await request.body())
        self.seen.append(seen)
        unread: list[Message] = [{"type": "http.request", "body": seen.body}]
        loses = seen.is_send and self.loses_next_answer
        self.loses_next_answer &= not loses

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def answer(message: Message) -> None:
            if seen.is_send and not self.answer_when.is_set():
                await asyncio.to_thread(self.answer_when.wait)
            if "status" in message and (asked := seen.headers.get("a2a-extensions")):
                message["headers"] = [*message["headers"], (b"a2a-extensions", asked.encode())]
            if not loses:
                await send(message)

        await self._app(scope, replay, answer)
        if loses:
            await Response(status_code=504)(scope, receive, send)
