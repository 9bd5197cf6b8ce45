"""What the ledger needs of Temporal's workflows: the compensation, and the envelope passed on.

A delegated workflow's envelope is in its input. Interceptors pass it on in a header, to its
activities, its children and its next run, so that the workflow's own code need not.
"""

from collections.abc import Mapping
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, NoReturn

from temporalio import activity, worker, workflow
from temporalio.exceptions import ApplicationError

MEMBER = "holdback"
COMPENSATE = "holdback_compensate"
COMPLETE = "holdback_complete"
_ATTEMPT = timedelta(seconds=30)

# The `envelope`, and the `task`: the id of the workflow that was delegated.
activity_origin: ContextVar[dict[str, Any] | None] = ContextVar("holdback_origin", default=None)


@workflow.defn(name=COMPENSATE, sandboxed=False)
class Compensation:
    @workflow.run
    async def run(self, request: Any) -> dict[str, Any]:
        if (envelope := _envelope_in(request)) is None:
            raise ApplicationError(f'the input has no object named "{MEMBER}"')
        # Local, so that it does not queue behind the very activities that it must stop.
        answer = await workflow.execute_local_activity(
            COMPENSATE, envelope, start_to_close_timeout=_ATTEMPT
        )
        return {MEMBER: answer}


def _envelope_in(value: object) -> dict[str, Any] | None:
    found = value.get(MEMBER) if isinstance(value, Mapping) else getattr(value, MEMBER, None)
    return found if isinstance(found, dict) else None


class Interceptor(worker.Interceptor):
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
        if header := input.headers.get(MEMBER):
            activity_origin.set(activity.payload_converter().from_payload(header))
        return await super().execute_activity(input)


class _IntoWorkflow(worker.WorkflowInboundInterceptor):
    def init(self, outbound: worker.WorkflowOutboundInterceptor) -> None:
        self._outbound = _OutOfWorkflow(outbound)
        super().init(self._outbound)

    async def execute_workflow(self, input: worker.ExecuteWorkflowInput) -> Any:
        info, origin = workflow.info(), None
        if header := input.headers.get(MEMBER):
            origin = workflow.payload_converter().from_payload(header)
        elif input.type is not Compensation and input.args:
            envelope = _envelope_in(input.args[0])
            origin = envelope and {"envelope": envelope, "task": info.workflow_id}
        self._outbound.origin = origin
        result = await super().execute_workflow(input)
        if origin and origin["task"] == info.workflow_id:
            await workflow.execute_activity(COMPLETE, start_to_close_timeout=_ATTEMPT)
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
            input.headers = {**input.headers, MEMBER: header}
        return input
