"""The ledger on a Temporal worker."""

import contextlib
import functools
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, ParamSpec, TypeVar, overload

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.plugin import SimplePlugin

from holdback._errors import Fenced, InvalidInput, NotAllowed
from holdback._host import in_thread
from holdback._ledger.ledger import Envelope, Ledger
from holdback._ledger.temporal_workflows import (
    COMPENSATE,
    COMPLETE,
    MEMBER,
    Compensation,
    Interceptor,
    activity_origin,
)
from holdback._ledger.work import Work

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Guard(SimplePlugin):
    """A worker's plugin. It adds the compensation workflow, and completes each delegated
    workflow through the ledger.

    Temporal does not tell a worker who started a workflow. So the ledger needs `trust_message`,
    or a `delegator_of`, which is given the `activity.Info`: its namespace and its task queue.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

        @activity.defn(name=COMPENSATE)
        async def compensate(envelope: dict[str, Any]) -> dict[str, Any]:
            with _refusals_are_final():
                return await ledger.compensate(envelope, delegator=await self._delegator(envelope))

        @activity.defn(name=COMPLETE)
        async def complete() -> None:
            with _refusals_are_final():
                await (await self._work()).complete()

        super().__init__(
            "holdback",
            workflows=[Compensation],
            activities=[compensate, complete],
            interceptors=[Interceptor()],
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
                    return await in_thread(body, *arguments, **keywords)

        return guarded

    async def _work(self) -> Work:
        if (origin := activity_origin.get()) is None:
            raise NotAllowed(
                "the workflow was not delegated through a gate, or the type of its input drops "
                f'the member "{MEMBER}"'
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
