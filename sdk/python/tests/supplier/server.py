"""A stock a2a-sdk server around a ledger, and the official client to call it with."""

import asyncio
import uuid

import httpx
import pytest
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import (
    AgentCard,
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    SubscribeToTaskRequest,
    TaskState,
)
from a2a.utils.errors import UnsupportedOperationError
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.authentication import AuthCredentials, AuthenticationBackend, SimpleUser
from starlette.middleware import Middleware
from starlette.middleware.authentication import AuthenticationMiddleware

from holdback.testing._loopback import listen, serving

from .shop import BUYER, URI

DIALECTS = [("JSONRPC", "1.0"), ("HTTP+JSON", "1.0"), ("JSONRPC", "0.3"), ("HTTP+JSON", "0.3")]


class Agent(AgentExecutor):
    """Opens its task as the SDK's samples do, and then runs `script(context, updater)`."""

    def __init__(self, script):
        self._script = script
        self.runs = 0
        self.cancels = 0

    async def execute(self, context, event_queue):
        self.runs += 1
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        await updater.start_work()
        await self._script(context, updater)

    async def cancel(self, context, event_queue):
        self.cancels += 1
        raise UnsupportedOperationError


class HeaderAuth(AuthenticationBackend):
    async def authenticate(self, connection):
        if user := connection.headers.get("x-user"):
            return AuthCredentials(connection.headers.get("x-scopes", "").split()), SimpleUser(user)


def card_for(url, dialect=DIALECTS[0], skills=({"id": "procure"},)):
    about = {"name": "Acme", "description": "Sells chairs."}
    binding, version = dialect
    card = about | {
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": binding, "protocolVersion": version}
        ],
        "capabilities": {"streaming": True, "pushNotifications": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [about | {"tags": ["chairs"]} | skill for skill in skills],
    }
    return ParseDict(card, AgentCard())


async def serve(stack, ledger, executor, *, tasks=None, scopes=None, skill_of=None, **card):
    listener, url = listen()
    tasks = tasks or InMemoryTaskStore()
    card = await ledger.advertise(card_for(url, **card), scopes=scopes)
    plugins = ledger.plugins(tasks, skill_of=skill_of)
    pusher = await stack.enter_async_context(httpx.AsyncClient(trust_env=False, verify=False))
    configs = InMemoryPushNotificationConfigStore()
    handler = DefaultRequestHandler(
        ledger.wrap(executor),
        tasks,
        card,
        plugins=plugins,
        push_config_store=configs,
        push_sender=BasePushNotificationSender(pusher, configs),
    )
    routes = [
        *create_agent_card_routes(card),
        *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True),
        *create_rest_routes(handler, enable_v0_3_compat=True),
    ]
    app = Starlette(routes=routes, middleware=[Middleware(AuthenticationMiddleware, HeaderAuth())])
    await stack.enter_async_context(ledger.running())
    await stack.enter_async_context(serving(app, listener))
    stack.push_async_callback(handler.aclose)
    return url


class Caller:
    def __init__(self, stack, url, *, user=BUYER, dialect=DIALECTS[0], headers=()):
        headers = dict(headers) | ({"x-user": user} if user else {})
        http = httpx.AsyncClient(headers=headers, timeout=90, trust_env=False, verify=False)
        stack.push_async_callback(http.aclose)
        self._unary, self._streaming = (
            ClientFactory(
                ClientConfig(streaming, httpx_client=http, supported_protocol_bindings=[dialect[0]])
            ).create(card_for(url, dialect))
            for streaming in (False, True)
        )

    async def send(self, envelope=None, *, wait=False, **fields):
        request = _request(envelope, fields)
        request.configuration.return_immediately = not wait
        (response,) = [response async for response in self._unary.send_message(request)]
        return response.task if response.HasField("task") else response.message

    def stream(self, envelope=None, **fields):
        return self._streaming.send_message(_request(envelope, fields))

    def subscribe(self, task):
        return self._streaming.subscribe(SubscribeToTaskRequest(id=task.id))

    async def compensate(self, envelope):
        return answer_in(await self.send(envelope | {"compensate": True}))

    async def cancel(self, task):
        return await self._unary.cancel_task(CancelTaskRequest(id=task.id))

    async def get(self, task):
        return await self._unary.get_task(GetTaskRequest(id=task.id))

    async def sees(self, task, expected):
        return state(await self.get(task)) == expected


def _request(envelope, fields):
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": "chairs"}]}
    if envelope is not None:
        message |= {"metadata": {URI: envelope}, "extensions": [URI]}
    return ParseDict({"message": message | fields}, SendMessageRequest())


def state(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


def answer_in(task_or_message):
    return MessageToDict(task_or_message.metadata).get(URI)


every_dialect = pytest.mark.parametrize("dialect", DIALECTS, ids="-".join)


def ordering(place, *, then_wait=True):
    async def script(context, updater):
        placed = await place(context.get_user_input())
        await updater.add_artifact([new_text_part(f"PO {placed['po']}")])
        if then_wait:
            await asyncio.Event().wait()
        await updater.complete()

    return Agent(script)
