"""A2A 1.0 and 0.3, over JSON-RPC and REST, through a2a-sdk's transports."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

import httpx
from a2a.client import ClientCallContext
from a2a.client.transports import ClientTransport, JsonRpcTransport, RestTransport
from a2a.client.transports.http_helpers import parse_sse_stream
from a2a.compat.v0_3.jsonrpc_transport import CompatJsonRpcTransport
from a2a.compat.v0_3.rest_transport import CompatRestTransport
from a2a.types import (
    AgentCard,
    GetTaskRequest,
    Message,
    SendMessageConfiguration,
    SendMessageRequest,
    StreamResponse,
    Task,
    TaskPushNotificationConfig,
    TaskState,
)

from holdback._gate import http
from holdback._gate.credentials import NoAnswer
from holdback._gate.drivers import Line, Request, a2a_spelling
from holdback.core import Action, HttpRequest
from holdback.core.gate import Outcome, View

_TRANSPORTS = {
    ("a2a", "JSONRPC"): JsonRpcTransport,
    ("a2a", a2a_spelling.REST): RestTransport,
    ("a2a-0.3", "JSONRPC"): CompatJsonRpcTransport,
    ("a2a-0.3", a2a_spelling.REST): CompatRestTransport,
}
_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_INTERRUPTED = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
# What httpx adds to any request. The client that really sends it adds its own.
_DEFAULT_HEADERS = ("accept-encoding", "connection", "content-length", "host", "user-agent")


class A2A:
    def encode(self, message: object, follows: View | None = None) -> Request:
        return a2a_spelling.write_request(message, follows)

    async def send(
        self, line: Line, action: Action, request: str, stored: str | None
    ) -> AsyncGenerator[Outcome | str, None]:
        push = line.push and TaskPushNotificationConfig(
            url=line.push["url"], token=line.push["token"]
        )
        send = SendMessageRequest(
            tenant=line.view.detail.get("tenant"),
            message=a2a_spelling.read_request(request, action.detail["message"]),
            configuration=SendMessageConfiguration(
                return_immediately=True, task_push_notification_config=push or None
            ),
        )
        context = ClientCallContext(service_parameters=dict(action.detail["headers"]))
        async with _Tap(line, "work") as tap:
            # The SDK raises for a refusal or an odd answer, but those are the component's to read.
            if not line.stream:
                with contextlib.suppress(Exception):
                    await tap.transport().send_message(send, context=context)
                yield await tap.outcome(action.ticket)
                return
            stream = tap.transport().send_message_streaming(send, context=context)
            async with contextlib.aclosing(stream) as events:
                event = None
                with contextlib.suppress(Exception):
                    event = await anext(events)
                yield await tap.outcome(action.ticket)
                if event is None or event.HasField("message"):
                    return
                known = stored and a2a_spelling.read_result(stored, line.view)
                task = known if isinstance(known, Task) else Task()
                if _merge(task, event) and not event.HasField("task"):
                    yield a2a_spelling.write_task(task, line.view)
                async for event in events:
                    tap.forget()
                    if _merge(task, event):
                        yield a2a_spelling.write_task(task, line.view)

    async def perform(self, line: Line, action: Action) -> Outcome:
        raise NoAnswer(f"this version of holdback cannot perform {action.kind}")

    async def fetch(self, line: Line) -> str:
        request = GetTaskRequest(tenant=line.view.detail.get("tenant"), id=line.view.task_id)
        headers = {"A2A-Version": "1.0"} if line.view.protocol == "a2a" else {}
        context = ClientCallContext(service_parameters=headers)
        async with _Tap(line, "control") as tap:
            task = await tap.transport().get_task(request, context=context)
        return a2a_spelling.write_task(task, line.view)

    def decode(self, view: View, result: str) -> Task | Message | None:
        return a2a_spelling.read_result(result, view)

    def is_current(self, view: View, decoded: object) -> bool:
        if view.task_id is None or view.task in ("working", "gone"):
            return True
        if not isinstance(decoded, Task):
            return False
        if view.task == "interrupted":
            return decoded.status.state in _INTERRUPTED
        return TaskState.Name(decoded.status.state) == f"TASK_STATE_{view.task.upper()}"

    def question(self, decoded: object) -> object:
        if not isinstance(decoded, Task) or decoded.status.state not in _INTERRUPTED:
            return None
        return (
            decoded.status.message.message_id or decoded.status.timestamp.ToMilliseconds() or None
        )


DRIVER = A2A()


def _merge(task: Task, event: StreamResponse) -> bool:
    """Adds a stream's event to the task. True if that is worth a commit: progress is not."""
    before = task.status.state
    match event.WhichOneof("payload"):
        case "task":
            task.CopyFrom(event.task)
        case "status_update":
            update = event.status_update
            task.id, task.context_id = update.task_id, update.context_id
            task.status.CopyFrom(update.status)
            if update.metadata.fields:
                task.metadata.MergeFrom(update.metadata)
        case "artifact_update":
            chunk = event.artifact_update.artifact
            same = next((a for a in task.artifacts if a.artifact_id == chunk.artifact_id), None)
            if same is None:
                task.artifacts.append(chunk)
            elif event.artifact_update.append:
                same.MergeFrom(chunk)
            else:
                same.CopyFrom(chunk)
            return False
        case _:
            return False
    return not (before in _UNDER_WAY and task.status.state in _UNDER_WAY)


class _Tap(httpx.AsyncBaseTransport, httpx.AsyncByteStream):
    """Carries one of the SDK's requests over the gate's own HTTP, and keeps the raw answer."""

    def __init__(self, line: Line, credential: str) -> None:
        self._line = line
        self._credential = credential
        self._response: httpx.Response | None = None
        self._failure: Exception | None = None
        self._head = bytearray()
        self._size = 0

    def transport(self) -> ClientTransport:
        view = self._line.view
        client = httpx.AsyncClient(transport=self, trust_env=False)
        kind = _TRANSPORTS[view.protocol, view.detail["binding"]]
        made: ClientTransport = kind(client, AgentCard(), view.detail["endpoint"])
        return made

    async def outcome(self, ticket: str) -> Outcome:
        """The whole body, or the first event of a stream."""
        response = self._response
        if response is None:
            raise self._failure or NoAnswer("a2a-sdk could not write the message")
        media_type = response.headers.get("Content-Type", "").lower()
        if response.is_success and media_type.startswith("text/event-stream"):
            async for _, data in parse_sse_stream(httpx.Response(200, content=bytes(self._head))):
                if data:
                    return http.outcome_of(ticket, response, data)
            raise self._failure or NoAnswer("the stream ended before its first event")
        if self._failure:
            raise self._failure
        return http.outcome_of(ticket, response, self._head.decode(errors="replace"))

    def forget(self) -> None:
        self._head.clear()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = [pair for pair in request.headers.items() if pair[0] not in _DEFAULT_HEADERS]
        body = request.content.decode() or None
        whole = HttpRequest(request.method, str(request.url), headers, body, self._credential)
        try:
            self._response = await self._line.http.open(whole, self._line.credentials)
        except Exception as error:
            self._failure = error
            raise NoAnswer(http.describe(error)) from None
        media_type = {"Content-Type": self._response.headers.get("Content-Type", "")}
        return httpx.Response(self._response.status_code, headers=media_type, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert self._response
        try:
            async for chunk in self._response.aiter_bytes():
                # Artifacts pile up in memory, so the bound is on the stream as a whole.
                self._size += len(chunk)
                http.check_size(self._size)
                self._head += chunk
                yield chunk
        except Exception as error:
            self._failure = error
            raise NoAnswer(http.describe(error)) from None

    async def aclose(self) -> None:
        if self._response:
            await self._response.aclose()
