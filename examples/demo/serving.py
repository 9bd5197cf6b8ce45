"""What both suppliers are built from: the A2A SDK as it comes, behind a check of tokens."""

import os
import sys

from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import TaskUpdater
from a2a.types import AgentCard
from erp import Erp
from google.protobuf.json_format import ParseDict
from starlette.authentication import SimpleUser
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

READ, WRITE = "a2a.tasks:read", "a2a.tasks:write"


class Agent(AgentExecutor):
    async def begin(self, context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
        assert context.message and context.task_id and context.context_id
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        return TaskUpdater(event_queue, context.task_id, context.context_id)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.task_id and context.context_id
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


def card(url: str, skill: str) -> AgentCard:
    about = {"name": skill, "description": f"The {skill} agent."}
    needs = [{"schemes": {"bearer": {"list": [READ, WRITE]}}}]
    interface = {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
    fields = about | {
        "version": "1",
        "supportedInterfaces": [interface],
        "capabilities": {},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "skills": [about | {"id": skill, "tags": [skill], "securityRequirements": needs}],
    }
    return ParseDict(fields, AgentCard())


def mount(path: str, handler: DefaultRequestHandler, erp: Erp) -> Mount:
    """As gateways commonly have it, sending takes the write scope, and everything else read."""
    (rpc,) = create_jsonrpc_routes(handler, "/")

    async def authorized(request: Request) -> Response:
        token = erp.introspect(request.headers.get("authorization", "").removeprefix("Bearer "))
        if token is None:
            return Response(status_code=401)
        owner, scopes = token
        needed = WRITE if (await request.json())["method"] == "SendMessage" else READ
        if needed not in scopes:
            challenge = f'Bearer error="insufficient_scope", scope="{needed}"'
            return Response(status_code=403, headers={"WWW-Authenticate": challenge})
        request.scope["user"] = SimpleUser(owner)
        response: Response = await rpc.endpoint(request)
        return response

    routes = create_agent_card_routes(handler.agent_card)
    return Mount(path, routes=[*routes, Route("/", authorized, methods=["POST"])])


def end_with_parent() -> None:
    sys.stdin.read()
    os._exit(0)
