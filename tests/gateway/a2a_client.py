"""The official Python client, held to one version and binding, for tests that are not async."""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

import httpx
from a2a import types
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from google.protobuf.json_format import MessageToDict, ParseDict


@dataclass
class Agent:
    """Requests and answers are dictionaries, in 1.0's spelling."""

    url: str
    version: str = "1.0"
    binding: str = "JSONRPC"
    headers: dict[str, str] = field(default_factory=dict)

    def send(self, text: str, *, at_once: bool = False, **message: Any) -> Any:
        """Gives the task, or the message that came in its place."""
        [answer] = self._send(text, message, ClientConfig(streaming=False, polling=at_once))
        return answer.get("task") or answer["message"]

    def stream(self, text: str, **message: Any) -> list[Any]:
        return self._send(text, message, ClientConfig(streaming=True))

    def get(self, id: str) -> Any:
        return self.call("get_task", types.GetTaskRequest(id=id))

    def cancel(self, id: str) -> Any:
        return self.call("cancel_task", types.CancelTaskRequest(id=id))

    def subscribe(self, id: str, on_event: Callable[[], object] = lambda: None) -> list[Any]:
        async def run() -> list[Any]:
            events = []
            async with self._client(ClientConfig()) as client:
                async for event in client.subscribe(types.SubscribeToTaskRequest(id=id)):
                    events.append(MessageToDict(event))
                    on_event()
            return events

        return asyncio.run(run())

    def call(self, method: str, request: Any) -> Any:
        async def run() -> Any:
            async with self._client(ClientConfig()) as client:
                answer = await getattr(client, method)(request)
                return answer and MessageToDict(answer)

        return asyncio.run(run())

    def _send(self, text: str, message: dict[str, Any], config: ClientConfig) -> list[Any]:
        whole = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
        request = ParseDict({"message": whole | message}, types.SendMessageRequest())

        async def run() -> list[Any]:
            async with self._client(config) as client:
                return [MessageToDict(event) async for event in client.send_message(request)]

        return asyncio.run(run())

    @contextlib.asynccontextmanager
    async def _client(self, config: ClientConfig) -> AsyncIterator[Client]:
        # Loading the roots of trust takes longer than a call, and nothing here speaks TLS.
        options: dict[str, Any] = {"timeout": 120, "trust_env": False, "verify": False}
        async with httpx.AsyncClient(headers=self.headers, **options) as http:
            card = await A2ACardResolver(http, self.url).get_agent_card()
            for it in list(card.supported_interfaces):
                if (it.protocol_version, it.protocol_binding) != (self.version, self.binding):
                    card.supported_interfaces.remove(it)
            config.httpx_client, config.supported_protocol_bindings = http, [self.binding]
            yield ClientFactory(config).create(card)


def state(task: Any) -> str:
    return str(task["status"]["state"]).removeprefix("TASK_STATE_").lower()


def ordered(task: Any) -> Any:
    return task["artifacts"][0]["parts"][0]["data"]
