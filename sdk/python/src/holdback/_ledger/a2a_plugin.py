"""The request hook: it sees every call, on whichever replica takes it.

It says who the caller is, raises the fence, and answers compensation. Work is admitted later, by
the executor's wrapper, because only then has the server chosen a task id.
"""

import asyncio
import functools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from a2a.plugins import ServerPlugin, ServerRequest
from a2a.server.cluster import StoredTask, VersionedTaskStore
from a2a.server.context import ServerCallContext
from a2a.server.tasks import TaskStore
from a2a.types import Message, Task, TaskState, TaskStatus
from a2a.utils.errors import (
    InternalError,
    InvalidParamsError,
    InvalidRequestError,
    TaskNotCancelableError,
)
from a2a.utils.task import apply_history_length
from google.protobuf.json_format import MessageToDict, ParseDict

from holdback._errors import InvalidInput, NotAllowed, TooLarge
from holdback._json import compact
from holdback._ledger.a2a_wire import (
    Send,
    answering_task,
    envelope_of,
    refusal,
    state_name,
    state_named,
)
from holdback._ledger.ledger import Unavailable
from holdback._ledger.work import Work

if TYPE_CHECKING:
    from holdback._ledger.ledger import Ledger

_Call: TypeAlias = Callable[[], Awaitable[Any]]

_LOOK_AGAIN_SECONDS = 0.05


class LedgerPlugin(ServerPlugin):
    name = "holdback"

    def __init__(
        self,
        ledger: "Ledger",
        tasks: TaskStore | VersionedTaskStore,
        skill_of: Callable[[Message], str | None] | None,
    ) -> None:
        self._ledger = ledger
        self._tasks = tasks
        self._skill_of = skill_of

    async def wrap_server_call(self, request: ServerRequest, call: _Call) -> Any:
        try:
            match request.method:
                case "send_message" | "send_message_streaming":
                    return await self._send(request, call)
                case "cancel_task":
                    return await self._cancel(request, call)
                case "get_task":
                    return await self._with_answer(await call())
                case _:
                    return await call()
        except Unavailable as error:
            raise InternalError(message=str(error)) from None
        except NotAllowed as error:
            raise InvalidRequestError(message=str(error)) from error
        except (InvalidInput, TooLarge) as error:
            raise InvalidParamsError(message=str(error)) from error

    async def _send(self, request: ServerRequest, call: _Call) -> Any:
        """For a stream, this runs once for each event."""
        context, message = request.context, request.payload.message
        if (send := Send.of(context)) is None:
            send = await self._read(request)
            if send.reply and request.method == "send_message":
                return send.reply
            send.attach(context)
        event = await call()
        if send.repeat_of and isinstance(event, Message):
            task = await self._first_task(send.repeat_of, message.context_id, context)
            return apply_history_length(task, request.payload.configuration)
        return event

    async def _read(self, request: ServerRequest) -> Send:
        message = request.payload.message
        fields = {
            "envelope": envelope_of(message),
            "task_id": message.task_id,
            "context_id": message.context_id,
            "reference_task_ids": list(message.reference_task_ids),
        }
        inbound = await self._receive({"message": fields}, request.context)
        work = inbound.get("work", {})
        send = Send(work, functools.partial(self._asked, request, work))
        if answer := inbound.get("answer"):
            send.reply = ParseDict(json.loads(answer["message"]), Message())
        return send

    def _asked(self, request: ServerRequest, work: Mapping[str, Any]) -> dict[str, Any] | None:
        state = request.context.state
        if request.agent_card is None:
            return None
        return {
            "arrived_at": work["arrived_at"],
            "card": compact(MessageToDict(request.agent_card)),
            "skill": self._skill_of(request.payload.message) if self._skill_of else None,
            "authorization": state.get("headers", {}).get("authorization"),
            "scopes": list(getattr(state.get("auth"), "scopes", None) or ()),
        }

    async def _first_task(self, work: Work, context_id: str, context: ServerCallContext) -> Task:
        task_id, if_missing = work.task_id or "", work._found["if_missing"]
        loop = asyncio.get_running_loop()
        give_up = loop.time() + if_missing["wait"] / 1000
        while (task := await self._stored(task_id, context)) is None and loop.time() < give_up:
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        status = TaskStatus(state=state_named(if_missing["state"]))
        return await self._with_answer(
            task or Task(id=task_id, context_id=context_id, status=status)
        )

    async def _cancel(self, request: ServerRequest, call: _Call) -> Any:
        task_id = request.payload.id
        inbound = await self._receive({"cancel": {"task_id": task_id}}, request.context)
        if "fenced" not in inbound:
            return await call()
        try:
            task = await call()
        except TaskNotCancelableError:
            # The executor may see the fence and end the task before the handler looks at it.
            task = await self._stored(task_id, request.context)
            if task is None or task.status.state != TaskState.TASK_STATE_CANCELED:
                raise
        return answering_task(
            task, (await self._ledger._run("answer", **inbound["fenced"]))["answer"]
        )

    async def _with_answer(self, task: Task) -> Task:
        read = {"task_id": task.id, "state": state_name(task.status.state)}
        answer = (await self._ledger._receive(None, {"read": read})).get("answer")
        return answering_task(task, answer["answer"]) if answer else task

    async def _receive(self, asks: Mapping[str, Any], context: ServerCallContext) -> dict[str, Any]:
        user = context.user.user_name if context.user.is_authenticated else None
        inbound = await self._ledger._receive(await self._ledger._caller(context, user), asks)
        if "refuse" in inbound:
            raise refusal(inbound["refuse"], context)
        return inbound

    async def _stored(self, task_id: str, context: ServerCallContext) -> Task | None:
        found = await self._tasks.get(task_id, context)
        return found.task if isinstance(found, StoredTask) else found
