"""The executor's wrapper: admits the work, runs it inside its scope, and guards how it ends."""

import asyncio
from typing import TYPE_CHECKING

from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import Event, EventQueue
from a2a.types import (
    Message,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatus,
    TaskStatusUpdateEvent,
)
from a2a.utils.errors import InvalidAgentResponseError, UnsupportedOperationError

from holdback._errors import Fenced
from holdback._ledger.a2a_wire import Send, agent_message, answering_task, state_name, state_named
from holdback._ledger.work import Work
from holdback._telemetry import log_failure

if TYPE_CHECKING:
    from holdback._ledger.ledger import Ledger

_QUESTIONS = (TaskState.TASK_STATE_INPUT_REQUIRED, TaskState.TASK_STATE_AUTH_REQUIRED)


class LedgerExecutor(AgentExecutor):
    def __init__(self, ledger: "Ledger", executor: AgentExecutor) -> None:
        self._ledger = ledger
        self._executor = executor
        self._turns: dict[str, _Turn] = {}

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        if (send := Send.of(context.call_context)) is None:
            raise RuntimeError("the request handler also needs plugins=ledger.plugins(tasks)")
        if send.reply:
            return await event_queue.enqueue_event(send.reply)
        task_id = context.task_id or ""
        work = await self._ledger._admit(send.inbound, task_id)
        if work.decision == "repeat":
            # A message leaves no task behind. The plugin answers with the first task instead.
            send.repeat_of = work
            return await event_queue.enqueue_event(agent_message("", context.context_id or ""))
        turn = _Turn(work, self._executor, context, event_queue, send)
        if work.decision == "reject":
            return await turn.reject()
        self._turns[task_id] = turn
        try:
            if send.inbound["envelope"] is not None:
                await turn.open_task()
            await turn.run()
        finally:
            del self._turns[task_id]

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        task_id = context.task_id or ""
        if turn := self._turns.get(task_id):
            await turn.stop(context)
        elif work := await self._ledger.work_of(task_id):
            await _Turn(work, self._executor, context, event_queue).stop(context)
        else:
            await self._executor.cancel(context, event_queue)


class _Turn(EventQueue):
    """One run of the executor, and the queue that it is given."""

    def __init__(
        self,
        work: Work,
        executor: AgentExecutor,
        context: RequestContext,
        queue: EventQueue,
        send: Send | None = None,
    ) -> None:
        self._work = work
        self._executor = executor
        self._context = context
        self._queue = queue
        self._send = send
        self._task_id = context.task_id or ""
        self._context_id = context.context_id or ""
        self._has_task = context.current_task is not None
        self._spoke_of_task = False
        self._has_ended = False
        self._is_unpaid = False
        self._stopping: asyncio.Task[None] | None = None

    async def open_task(self) -> None:
        """Saves the task before the executor runs. Whatever happens next, the delegator has an id
        to cancel, and a repeated send has a task to be answered with."""
        await self._queue.enqueue_event(self._new_task(TaskState.TASK_STATE_SUBMITTED))
        self._has_task = True

    async def reject(self) -> None:
        rejected = self._new_task(TaskState.TASK_STATE_REJECTED)
        why = self._work._found["text"]
        rejected.status.message.CopyFrom(agent_message(why, self._context_id, self._task_id))
        answer = await self._work._run("answer")
        await self._queue.enqueue_event(answering_task(rejected, answer["answer"]))

    async def run(self) -> None:
        try:
            async with self._work.scope():
                await self._executor.execute(self._context, self)
        except Exception as error:
            # Work that did not complete is not paid for, so none of it should stand.
            await self._work.cancel()
            if not _is_fence(error):
                raise
            await self.stop(self._context)
        else:
            if self._is_unpaid:
                await self._work.cancel()

    async def stop(self, context: RequestContext) -> None:
        """A cancel and the fence both lead here, in either order."""
        self._stopping = self._stopping or asyncio.create_task(self._stop(context))
        await asyncio.shield(self._stopping)

    async def enqueue_event(self, event: Event) -> None:
        if isinstance(event, Message):
            return await self._complete_with(event)
        self._spoke_of_task = True
        if isinstance(event, Task) and self._has_task:
            for update in _updates(event):
                await self.enqueue_event(update)
            return
        if not isinstance(event, TaskArtifactUpdateEvent) and not self._has_ended:
            await self._guard(event.status)
        self._has_task = self._has_task or isinstance(event, Task)
        await self._queue.enqueue_event(event)

    async def _guard(self, status: TaskStatus) -> None:
        asked = self._send.asked() if self._send and status.state in _QUESTIONS else None
        publish = await self._work._run("publish", state=state_name(status.state), asked=asked)
        if text := publish["text"]:
            status.state = state_named(publish["state"])
            status.message.CopyFrom(agent_message(text, self._context_id, self._task_id))
        self._has_ended, self._is_unpaid = publish["ends"], publish["cancel"]

    async def _complete_with(self, message: Message) -> None:
        if self._spoke_of_task:
            raise InvalidAgentResponseError("an executor answers with a message or with a task")
        if not self._has_task:
            await self._work.complete()
            return await self._queue.enqueue_event(message)
        completed = self._new_task(TaskState.TASK_STATE_COMPLETED)
        completed.status.message.CopyFrom(message)
        completed.status.message.task_id = self._task_id
        completed.status.message.context_id = self._context_id
        await self.enqueue_event(completed)

    async def _stop(self, context: RequestContext) -> None:
        if self._has_ended:
            return
        try:
            await self._executor.cancel(context, self)
        except (NotImplementedError, UnsupportedOperationError):
            pass
        except Exception as error:
            log_failure(f"the executor's cancel for the task {self._task_id!r}", error)
        # Through the queue, so that streams and push notifications hear of it.
        if not self._has_ended:
            await self.enqueue_event(self._new_task(TaskState.TASK_STATE_CANCELED))

    def _new_task(self, state: TaskState) -> Task:
        task = Task(id=self._task_id, context_id=self._context_id, status=TaskStatus(state=state))
        task.status.timestamp.GetCurrentTime()
        if self._context.message:
            task.history.append(self._context.message)
        return task


def _updates(task: Task) -> list[Event]:
    """A whole task as changes, because the server ignores one that already exists."""
    updates: list[Event] = [
        TaskArtifactUpdateEvent(task_id=task.id, context_id=task.context_id, artifact=artifact)
        for artifact in task.artifacts
    ]
    is_news = task.status.state != TaskState.TASK_STATE_SUBMITTED or task.status.HasField("message")
    if is_news or task.metadata:
        update = TaskStatusUpdateEvent(
            task_id=task.id, context_id=task.context_id, status=task.status, metadata=task.metadata
        )
        updates.append(update)
    return updates


def _is_fence(error: Exception) -> bool:
    """A task group wraps what an effect raised."""
    if isinstance(error, ExceptionGroup):
        return error.subgroup(Fenced) is not None
    return isinstance(error, Fenced)
