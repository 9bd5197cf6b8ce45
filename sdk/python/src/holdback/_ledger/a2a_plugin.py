"""The request hook: it sees every call, on whichever replica takes it.

It says who the caller is, raises the fence, and answers compensation. Work is admitted later, by
the executor's wrapper, because only then has the server chosen a task id.
"""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from a2a.plugins import ServerPlugin, ServerRequest
from a2a.server.cluster import StoredTask, VersionedTaskStore
from a2a.server.context import ServerCallContext
from a2a.server.tasks import TaskStore
from a2a.types import Message, Task, TaskState, TaskStatus
from a2a.utils.errors import (
    InvalidParamsError,
    InvalidRequestError,
    TaskNotCancelableError,
    TaskNotFoundError,
)
from a2a.utils.task import apply_history_length
from google.protobuf.json_format import MessageToDict

from holdback._clock import Clock
from holdback._errors import InvalidInput, NotAllowed, TooLarge
from holdback._json import compact
from holdback._ledger.a2a_wire import (
    Send,
    answering_message,
    answering_task,
    envelope_of,
    forbidden,
)
from holdback._ledger.work import Work
from holdback._worker import log
from holdback.core import admission
from holdback.core import ledger as core

if TYPE_CHECKING:
    from holdback._ledger.ledger import Ledger

_Call: TypeAlias = Callable[[], Awaitable[Any]]

_UNDONE_STATES = (
    TaskState.TASK_STATE_CANCELED,
    TaskState.TASK_STATE_FAILED,
    TaskState.TASK_STATE_REJECTED,
)
# A repeat can overtake the first send between its admission and the saving of its task.
_WAITS_FOR_TASK = (0.02, 0.05, 0.1, 0.25, 0.5, 1, 1, 2)


class LedgerPlugin(ServerPlugin):
    name = "holdback"

    def __init__(
        self,
        ledger: "Ledger",
        tasks: TaskStore | VersionedTaskStore,
        skill_of: Callable[[Message], str | None] | None,
        clock: Clock,
    ) -> None:
        self._ledger = ledger
        self._tasks = tasks
        self._skill_of = skill_of
        self._clock = clock

    async def wrap_server_call(self, request: ServerRequest, call: _Call) -> Any:
        try:
            match request.method:
                case "send_message" | "send_message_streaming":
                    return await self._send(request, call)
                case "cancel_task":
                    return await self._cancel(request, call)
                case "get_task":
                    return await self._get(call)
                case _:
                    return await call()
        except NotAllowed as error:
            raise InvalidRequestError(message=str(error)) from error
        except (InvalidInput, TooLarge) as error:
            raise InvalidParamsError(message=str(error)) from error

    async def _send(self, request: ServerRequest, call: _Call) -> Any:
        """For a stream, this runs once for each event."""
        context, message = request.context, request.payload.message
        if (send := Send.of(context)) is None:
            send, compensate = await self._read(request)
            if compensate:
                answer = await self._ledger.compensate(send.envelope, delegator=send.delegator)
                send.reply = answering_message(answer, message.context_id)
                if request.method == "send_message":
                    return send.reply
            send.attach(context)
        event = await call()
        if send.repeat_of and isinstance(event, Message):
            task = await self._first_task(send.repeat_of, message.context_id, context)
            return apply_history_length(task, request.payload.configuration)
        return event

    async def _read(self, request: ServerRequest) -> tuple[Send, bool]:
        """The send, and whether it asks for compensation."""
        context, message = request.context, request.payload.message
        envelope = envelope_of(message)
        work = await self._own_work(message.task_id, context) if message.task_id else None
        if message.task_id and work is None:
            # After a purge or a restore, a fresh state would be unfenced, and would order again.
            raise TaskNotFoundError
        claimed = envelope.get("delegator") if isinstance(envelope, dict) else None
        delegator = work.delegator if work else await self._speaks_for(context, claimed)
        compensate = False
        if envelope is not None:
            with _at_the_door(context):
                compensate = core.locate(core.Message(delegator, compact(envelope))).compensate
        if compensate and message.task_id:
            raise InvalidInput("compensation names its task in referenceTaskIds, not in taskId")
        may_interrupt = functools.partial(self._may_interrupt, request, self._clock.now())
        return Send(delegator, None if message.task_id else envelope, may_interrupt), compensate

    def _may_interrupt(self, request: ServerRequest, arrived_at: int) -> bool:
        """Judges the bearer token as it was on arrival: the caller may have refreshed it since."""
        card, state = request.agent_card, request.context.state
        scheme, _, token = state.get("headers", {}).get("authorization", "").partition(" ")
        if card is None or scheme.lower() != "bearer":
            return True
        only_skill = card.skills[0].id if len(card.skills) == 1 else None
        skill = self._skill_of(request.payload.message) if self._skill_of else only_skill
        prepared = admission.prepare(MessageToDict(card)).prepared

        def judge(grant: admission.Grant) -> bool:
            return admission.may_interrupt(prepared, grant, {"skill": skill}, arrived_at)

        try:
            return judge(admission.Token(token))
        except InvalidInput:
            # An opaque token, whose scopes the authentication middleware may know.
            scopes = getattr(state.get("auth"), "scopes", None)
            return not scopes or judge(admission.Scopes(" ".join(scopes)))

    async def _first_task(self, task_id: str, context_id: str, context: ServerCallContext) -> Task:
        for seconds in _WAITS_FOR_TASK:
            if task := await self._stored(task_id, context):
                return await self._with_answer(task)
            await asyncio.sleep(seconds)
        # The task store lost it. Its id still lets the delegator find that out, and compensate.
        status = TaskStatus(state=TaskState.TASK_STATE_SUBMITTED)
        return Task(id=task_id, context_id=context_id, status=status)

    async def _cancel(self, request: ServerRequest, call: _Call) -> Any:
        task_id = request.payload.id
        if (work := await self._own_work(task_id, request.context)) is None:
            return await call()
        if not await work.cancel():
            raise TaskNotCancelableError
        try:
            task = await call()
        except TaskNotCancelableError:
            # The executor may see the fence and end the task before the handler looks at it.
            task = await self._stored(task_id, request.context)
            if task is None or task.status.state != TaskState.TASK_STATE_CANCELED:
                raise
        return answering_task(task, await work.answer())

    async def _get(self, call: _Call) -> Any:
        return await self._with_answer(await call())

    async def _with_answer(self, task: Task) -> Task:
        if task.status.state in _UNDONE_STATES and (work := await self._ledger.work_of(task.id)):
            return answering_task(task, await work.answer(within=0))
        return task

    async def _own_work(self, task_id: str, context: ServerCallContext) -> Work | None:
        """Another delegator's task reads as one that does not exist."""
        work = await self._ledger.work_of(task_id)
        delegator = await self._speaks_for(context, work and work.delegator)
        if work and work.delegator != delegator:
            raise TaskNotFoundError
        return work

    async def _speaks_for(self, context: ServerCallContext, claimed: object) -> str:
        user = context.user.user_name if context.user.is_authenticated else None
        with _at_the_door(context):
            return await self._ledger.speaks_for(context, user=user, claimed=claimed)

    async def _stored(self, task_id: str, context: ServerCallContext) -> Task | None:
        found = await self._tasks.get(task_id, context)
        return found.task if isinstance(found, StoredTask) else found


@contextlib.contextmanager
def _at_the_door(context: ServerCallContext) -> Iterator[None]:
    """Only for what comes before admission: on a 403, a buyer frees its hold with no receipt."""
    try:
        yield
    except NotAllowed as error:
        log.warning("a caller was turned away: %s", error)
        raise forbidden(context, str(error)) from None
