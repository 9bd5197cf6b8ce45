"""Serves one agent and its ledger on a loopback port, behind a bearer token."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Mapping

import httpx
import jwt
import oauth
import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard
from google.protobuf.json_format import ParseDict
from starlette.applications import Starlette
from starlette.authentication import SimpleUser
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import holdback

OPERATION_SCOPES = {"get": ["tasks:read"], "cancel": ["tasks:undo"], "compensate": ["tasks:undo"]}


class Agent(AgentExecutor):
    skill: str
    scopes: tuple[str, ...]
    ledger: holdback.Ledger

    async def work(self, request: str, token: str) -> None:
        raise NotImplementedError

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.task_id and context.context_id
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        token = bearer(context.call_context.state["headers"])
        print(f"{self.skill}: called with {oauth.verify(token)['scope']}")
        await self.work(context.get_user_input(), token)
        await TaskUpdater(event_queue, context.task_id, context.context_id).complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The ledger stops `execute`, undoes its effects and ends the task."""


@contextlib.asynccontextmanager
async def serving(agent: Agent) -> AsyncIterator[str]:
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    ledger, tasks = agent.ledger, InMemoryTaskStore()
    card = await ledger.advertise(describe(agent, url), scopes=OPERATION_SCOPES)
    handler = DefaultRequestHandler(ledger.wrap(agent), tasks, card, plugins=ledger.plugins(tasks))
    (rpc,) = create_jsonrpc_routes(handler, "/")

    async def authorized(request: Request) -> Response:
        try:
            claims = oauth.verify(bearer(request.headers))
        except jwt.InvalidTokenError:
            return Response(status_code=401)
        if not set(agent.scopes) <= set(claims["scope"].split()):
            return Response(status_code=403)
        request.scope["user"] = SimpleUser(claims["sub"])
        response: Response = await rpc.endpoint(request)
        return response

    routes = [*create_agent_card_routes(card), Route("/", authorized, methods=["POST"])]
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="warning"))
    async with ledger.running():
        running = asyncio.create_task(server.serve([listener]))
        try:
            yield url
        finally:
            await handler.aclose()
            server.should_exit = True
            await running


def describe(agent: Agent, url: str) -> AgentCard:
    about = {"name": agent.skill, "description": agent.__doc__}
    needs = [{"schemes": {"bearer": {"list": list(agent.scopes)}}}]
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    fields = about | {
        "version": "1",
        "supportedInterfaces": [interface],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "skills": [about | {"id": agent.skill, "tags": ["demo"], "securityRequirements": needs}],
    }
    return ParseDict(fields, AgentCard())


async def card_of(url: str) -> str:
    async with httpx.AsyncClient(trust_env=False) as http:
        return (await http.get(f"{url}.well-known/agent-card.json")).raise_for_status().text


def bearer(headers: Mapping[str, str]) -> str:
    return headers.get("authorization", "").removeprefix("Bearer ")
