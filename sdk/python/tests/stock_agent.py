"""A stock a2a-sdk server on loopback, for the buyer's tests. It shares no code with the ledger."""

import asyncio
import contextlib
import json
import socket
import time

import httpx
import jwt
import uvicorn
from a2a.helpers import new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCard, Part
from a2a.utils.errors import InvalidParamsError
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response

URI = "urn:holdback:compensation:v1"
BUYER = "https://buyer.example"
DIALECTS = [("1.0", "JSONRPC"), ("1.0", "HTTP+JSON"), ("0.3", "JSONRPC"), ("0.3", "HTTP+JSON")]


def token(scope, **claims):
    return jwt.encode({"scope": scope, **claims}, "not verified by admission at all", "HS256")


class QuietServer(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()


@contextlib.asynccontextmanager
async def serve(app):
    """Serves an ASGI app, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            app, interface="asgi3", log_config=None, lifespan="off", timeout_graceful_shutdown=0
        )
        server = QuietServer(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving


class Agent(AgentExecutor):
    """Does what the message says: `slow`, `ask`, `chat`, `raise`, or else it just completes.

    `fault`, if set, is an ASGI app that answers everything but the card in the agent's place.
    """

    def __init__(self, version="1.0", binding="JSONRPC", cooperative=True, scopes=()):
        self.version, self.binding = version, binding
        self.cooperative, self.scopes = cooperative, list(scopes)
        self.fault = None
        self.undone = True
        self.slow = {"slow"}
        self.finish = asyncio.Event()
        self.requests = []
        self.messages = []
        self.open_requests = 0
        self.rotate_key("key-1")
        self._work = {}

    def rotate_key(self, kid):
        self.key, self.kid = Ed25519PrivateKey.generate(), kid

    @property
    def jwks(self):
        public = json.loads(jwt.algorithms.OKPAlgorithm.to_jwk(self.key.public_key()))
        return {"keys": [public | {"kid": self.kid}]}

    @property
    def card(self):
        endpoint = f"{self.url}/{'rpc' if self.binding == 'JSONRPC' else 'rest'}"
        params = {"issuer": self.url, "keys": self.jwks, "ledger": "ledger-1"}
        extensions = [{"uri": URI, "params": params}] if self.cooperative else []
        interface = {"protocolBinding": self.binding, "protocolVersion": self.version}
        needs = [{"schemes": {"oauth": {"list": self.scopes}}}] if self.scopes else []
        return {
            "name": "Chairs",
            "description": "Sells chairs.",
            "version": "1",
            "supportedInterfaces": [{"url": endpoint, **interface}],
            "capabilities": {
                "streaming": True,
                "pushNotifications": True,
                "extensions": extensions,
            },
            "defaultInputModes": ["text/plain"],
            "defaultOutputModes": ["text/plain"],
            "skills": [{"id": "procure", "name": "Procure", "description": "Buys.", "tags": ["a"]}],
            "securityRequirements": needs,
        }

    def receipt(self, delegation, **claims):
        claims = {
            "iss": self.url,
            "aud": BUYER,
            "sub": delegation,
            "iat": int(time.time()),
            "seq": 1,
            "outcome": "compensated",
            "effects": [{"key": "po-1", "kind": "purchase_order", "status": "undone"}],
            **claims,
        }
        headers = {"kid": self.kid, "typ": "holdback-receipt+jwt"}
        return jwt.encode(claims, self.key, "EdDSA", headers)

    @contextlib.asynccontextmanager
    async def running(self):
        async with httpx.AsyncClient(verify=False) as pusher, serve(self._respond) as self.url:
            configs = InMemoryPushNotificationConfigStore()
            handler = DefaultRequestHandler(
                self,
                InMemoryTaskStore(),
                ParseDict(self.card, AgentCard()),
                push_config_store=configs,
                push_sender=BasePushNotificationSender(pusher, configs),
            )
            self.app = Starlette(
                routes=create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True)
                + create_rest_routes(handler, enable_v0_3_compat=True, path_prefix="/rest")
            )
            try:
                yield self
            finally:
                await handler.aclose()

    async def execute(self, context, event_queue):
        message, text = context.message, context.get_user_input()
        envelope = MessageToDict(message.metadata).get(URI, {})
        if envelope.get("compensate"):
            answer = new_text_message("ok")
            answer.metadata.update({URI: self._answer(envelope["delegation"])})
            return await event_queue.enqueue_event(answer)

        self.messages.append(message)
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        if text == "chat":
            return await event_queue.enqueue_event(new_text_message("hello"))
        if text == "raise":
            raise InvalidParamsError("no such chair")
        if context.current_task is None:
            self._work[context.task_id] = message.message_id
            await event_queue.enqueue_event(new_task_from_user_message(message))
            await task.start_work()
        if text.startswith("ask"):
            return await task.requires_input(task.new_agent_message([Part(text=f"{text}?")]))
        await task.add_artifact([Part(text="order ")], "order")
        if text in self.slow:
            await self.finish.wait()
        await task.add_artifact([Part(text=text)], "order", append=True)
        await task.complete()

    async def cancel(self, context, event_queue):
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        metadata = {URI: self._answer(self._work[context.task_id])} if self.cooperative else None
        await task.cancel(task.new_agent_message([Part(text="stopped")], metadata))

    def _answer(self, delegation):
        return {"receipt": self.receipt(delegation)} if self.undone else {"pending": True}

    async def _respond(self, scope, receive, send):
        if scope["path"] == "/.well-known/agent-card.json":
            return await JSONResponse(self.card)(scope, receive, send)
        if "/.well-known/" in scope["path"]:
            return await Response(status_code=404)(scope, receive, send)
        self.requests.append({name.decode(): value.decode() for name, value in scope["headers"]})
        self.open_requests += 1
        try:
            await (self.fault or self.app)(scope, receive, send)
        finally:
            self.open_requests -= 1
