"""The ledger on a Temporal worker.

A delegated workflow's envelope is in its input. Interceptors pass it on in a header, to its
activities, its children and its next run, so that the workflow's own code need not.
"""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, NoReturn, ParamSpec, TypeVar, overload

from temporalio import activity, worker, workflow
from temporalio.exceptions import ApplicationError
from temporalio.plugin import SimplePlugin

from holdback._errors import Fenced, InvalidInput, NotAllowed
from holdback._ledger import handlers
from holdback._ledger.ledger import Envelope, Ledger
from holdback._ledger.work import Work

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MEMBER = "holdback"
_COMPENSATE = "holdback_compensate"
_COMPLETE = "holdback_complete"
_ATTEMPT = timedelta(seconds=30)

# The `envelope`, and the `task`: the id of the workflow that was delegated.
_origin: ContextVar[dict[str, Any] | None] = ContextVar("holdback_origin", default=None)


class Guard(SimplePlugin):
    """A worker's plugin. It adds the compensation workflow, and completes each delegated
    workflow through the ledger.

    Temporal does not tell a worker who started a workflow. So the ledger needs `trust_message`,
    or a `delegator_of`, which is given the `activity.Info`: its namespace and its task queue.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

        @activity.defn(name=_COMPENSATE)
        async def compensate(envelope: dict[str, Any]) -> dict[str, Any]:
            with _refusals_are_final():
                return await ledger.compensate(envelope, delegator=await self._delegator(envelope))

        @activity.defn(name=_COMPLETE)
        async def complete() -> None:
            with _refusals_are_final():
                await (await self._work()).complete()

        super().__init__(
            "holdback",
            workflows=[_Compensation],
            activities=[compensate, complete],
            interceptors=[_Interceptor()],
        )

    @overload
    def scoped(
        self, body: Callable[_Arguments, Awaitable[_Result]]
    ) -> Callable[_Arguments, Awaitable[_Result]]: ...

    @overload
    def scoped(
        self, body: Callable[_Arguments, _Result]
    ) -> Callable[_Arguments, Awaitable[_Result]]: ...

    def scoped(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """Lets an activity call effects. It goes below `@activity.defn`.

        Once the work is taken back, the activity is stopped, whether or not it heartbeats, and
        fails with an `ApplicationError` of the type `Fenced`, which is not retried.
        """

        @functools.wraps(body)
        async def guarded(*arguments: Any, **keywords: Any) -> Any:
            with _refusals_are_final():
                async with (await self._work()).scope():
                    return await handlers.run(body, *arguments, **keywords)

        return guarded

    async def _work(self) -> Work:
        if (origin := _origin.get()) is None:
            raise NotAllowed(
                "the workflow was not delegated through a gate, or the type of its input drops "
                f'the member "{_MEMBER}"'
            )
        envelope = origin["envelope"]
        delegator = await self._delegator(envelope)
        work = await self._ledger.admit(envelope, delegator=delegator, task_id=origin["task"])
        if work.decision == "repeat":
            raise NotAllowed("another workflow already has this delegation's work")
        return work

    async def _delegator(self, envelope: Envelope) -> str:
        claimed = envelope.get("delegator")
        return await self._ledger.speaks_for(activity.info(), user=None, claimed=claimed)


@contextlib.contextmanager
def _refusals_are_final() -> Iterator[None]:
    """By default Temporal would retry them for ever."""
    try:
        yield
    except (Fenced, InvalidInput, NotAllowed) as error:
        raise ApplicationError(str(error), type=type(error).__name__, non_retryable=True) from None


@workflow.defn(name=_COMPENSATE, sandboxed=False)
class _Compensation:
    @workflow.run
    async def run(self, request: Any) -> dict[str, Any]:
        if (envelope := _envelope_in(request)) is None:
            raise ApplicationError(f'the input has no object named "{_MEMBER}"')
        # Local, so that it does not queue behind the very activities that it must stop.
        answer = await workflow.execute_local_activity(
            _COMPENSATE, envelope, start_to_close_timeout=_ATTEMPT
        )
        return {_MEMBER: answer}


def _envelope_in(value: object) -> dict[str, Any] | None:
    found = value.get(_MEMBER) if isinstance(value, Mapping) else getattr(value, _MEMBER, None)
    return found if isinstance(found, dict) else None


class _Interceptor(worker.Interceptor):
    def intercept_activity(
        self, next: worker.ActivityInboundInterceptor
    ) -> worker.ActivityInboundInterceptor:
        return _IntoActivity(next)

    def workflow_interceptor_class(
        self, input: worker.WorkflowInterceptorClassInput
    ) -> type[worker.WorkflowInboundInterceptor]:
        return _IntoWorkflow


class _IntoActivity(worker.ActivityInboundInterceptor):
    async def execute_activity(self, input: worker.ExecuteActivityInput) -> Any:
        if header := input.headers.get(_MEMBER):
            _origin.set(activity.payload_converter().from_payload(header))
        return await super().execute_activity(input)


class _IntoWorkflow(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        self._outbound = _OutOfWorkflow(outbound)
        super().init(self._outbound)

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        info, origin = workflow.info(), None
        if header := input.headers.get(_MEMBER):
            origin = workflow.payload_converter().from_payload(header)
        elif input.type is not _Compensation and input.args:
            envelope = _envelope_in(input.args[0])
            origin = envelope and {"envelope": envelope, "task": info.workflow_id}
        self._outbound.origin = origin
        result = await super().execute_workflow(input)
        if origin and origin["task"] == info.workflow_id:
            await workflow.execute_activity(_COMPLETE, start_to_close_timeout=_ATTEMPT)
        return result


class _OutOfWorkflow(worker.WorkflowOutboundInterceptor):
    origin: dict[str, Any] | None = None

    def start_activity(self, input: worker.StartActivityInput) -> workflow.ActivityHandle[Any]:
        return super().start_activity(self._marked(input))

    def start_local_activity(
        self, input: worker.StartLocalActivityInput
    ) -> workflow.ActivityHandle[Any]:
        return super().start_local_activity(self._marked(input))

    async def start_child_workflow(
        self, input: worker.StartChildWorkflowInput
    ) -> workflow.ChildWorkflowHandle[Any, Any]:
        return await super().start_child_workflow(self._marked(input))

    def continue_as_new(self, input: worker.ContinueAsNewInput) -> NoReturn:
        super().continue_as_new(self._marked(input))

    def _marked(self, input: Any) -> Any:
        if self.origin:
            header = workflow.payload_converter().to_payload(self.origin)
            input.headers = {**input.headers, _MEMBER: header}
        return input
