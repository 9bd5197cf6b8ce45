"""A2A 1.0 and 0.3, over JSON-RPC and REST, through a2a-sdk's transports."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator

from a2a.client import ClientCallContext
from a2a.types import (
    GetTaskRequest,
    Message,
    SendMessageConfiguration,
    SendMessageRequest,
    StreamResponse,
    SubscribeToTaskRequest,
    Task,
    TaskPushNotificationConfig,
    TaskState,
)

from holdback._errors import NoAnswer
from holdback._gate.drivers import Line, Request, a2a_spelling
from holdback._gate.drivers.a2a_tap import Tap
from holdback.core import Action
from holdback.core.gate import Outcome, View

_UNDER_WAY = (TaskState.TASK_STATE_SUBMITTED, TaskState.TASK_STATE_WORKING)
_INTERRUPTED = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)
_RESUBSCRIBE_SECONDS = 10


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
        async with Tap(line, "work") as tap:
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
                async for news in _changes(events, tap, task, line.view):
                    yield news
        async with contextlib.aclosing(_resubscribed(line, task)) as rest:
            async for news in rest:
                yield news

    async def perform(self, line: Line, action: Action) -> Outcome:
        raise NoAnswer(f"this version of holdback cannot perform {action.kind}")

    async def fetch(self, line: Line) -> str:
        request = GetTaskRequest(tenant=line.view.detail.get("tenant"), id=line.view.task_id)
        async with Tap(line, "control") as tap:
            task = await tap.transport().get_task(request, context=_versioned(line.view))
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


async def _resubscribed(line: Line, task: Task) -> AsyncGenerator[str, None]:
    """Follows a task whose stream was cut, as proxies do, until a subscription is refused."""
    request = SubscribeToTaskRequest(tenant=line.view.detail.get("tenant"), id=task.id)
    loop = asyncio.get_running_loop()
    not_before = loop.time()
    while task.status.state in _UNDER_WAY:
        await asyncio.sleep(not_before - loop.time())
        not_before = loop.time() + _RESUBSCRIBE_SECONDS
        async with Tap(line, "control") as tap:
            stream = tap.transport().subscribe(request, context=_versioned(line.view))
            async with contextlib.aclosing(stream) as events:
                if _merge(task, await anext(events, StreamResponse())):
                    yield a2a_spelling.write_task(task, line.view)
                async for news in _changes(events, tap, task, line.view):
                    yield news


async def _changes(
    events: AsyncIterator[StreamResponse], tap: Tap, task: Task, view: View
) -> AsyncIterator[str]:
    """The whole task after each event that changes its state, until the stream ends or is cut."""
    try:
        async for event in events:
            tap.forget()
            if _merge(task, event):
                yield a2a_spelling.write_task(task, view)
    except NoAnswer:
        if not tap.was_cut:
            raise


def _versioned(view: View) -> ClientCallContext:
    headers = {"A2A-Version": "1.0"} if view.protocol == "a2a" else {}
    return ClientCallContext(service_parameters=headers)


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
