"""The ledger in the tasks of a Step Functions state machine."""

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from holdback._errors import InvalidInput, NotAllowed
from holdback._ledger.ledger import Envelope, Ledger
from holdback._ledger.work import Work

_MEMBER = "holdback"


def task(resource: str, **fields: Any) -> dict[str, Any]:
    """A Task state whose event a `Guard` can take. `resource` is a Lambda's or an activity's ARN.

    The event has the state's own `input`. The envelope comes from the execution's, so no state
    before this one can drop it. `fields` are the state's others, such as `Next` or `End`.
    """
    parameters = {
        "execution.$": "$$.Execution.Id",
        "request.$": "$$.Execution.Input",
        "input.$": "$",
    }
    return {"Type": "Task", "Resource": resource, "Parameters": parameters, **fields}


def compensation_definition(resource: str) -> dict[str, Any]:
    """The compensation state machine. Its one task, `resource`, calls `Guard.compensate`."""
    return {
        "Comment": "Undoes the effects of revoked work, and gives a signed receipt.",
        "StartAt": "Compensate",
        # The delegator asks again, so there is no need to retry here, or to wait long.
        "TimeoutSeconds": 60,
        "States": {"Compensate": task(resource, End=True)},
    }


class Guard:
    """What the handlers of `task` states call, each with its event.

    Step Functions does not tell a task who started the execution. So the ledger needs
    `trust_message`, or a `delegator_of`, which is given the execution's ARN.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    @contextlib.asynccontextmanager
    async def scope(self, event: Mapping[str, Any]) -> AsyncIterator[None]:
        """Lets the block call effects. Once the work is taken back, it raises `Fenced`."""
        async with (await self._work(event)).scope():
            yield

    async def complete(self, event: Mapping[str, Any]) -> None:
        """For the last task: waits until no effect is in doubt. Raises `Fenced`."""
        await (await self._work(event)).complete()

    async def compensate(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """The compensation task. Return what this gives."""
        _, delegator, envelope = await self._read(event)
        if envelope is None:
            raise InvalidInput(f'the execution\'s input has no "{_MEMBER}"')
        return {_MEMBER: await self._ledger.compensate(envelope, delegator=delegator)}

    async def _work(self, event: Mapping[str, Any]) -> Work:
        execution, delegator, envelope = await self._read(event)
        work = await self._ledger.admit(envelope, delegator=delegator, task_id=execution)
        if work.decision == "repeat":
            raise NotAllowed("another execution already has this delegation's work")
        return work

    async def _read(self, event: Mapping[str, Any]) -> tuple[str, str, Envelope | None]:
        match event:
            case {"execution": str(execution), "request": dict(request)}:
                envelope = request.get(_MEMBER)
            case _:
                raise InvalidInput("the event is not that of a holdback.step_functions.task state")
        if not isinstance(envelope, dict | None):
            raise InvalidInput(f'"{_MEMBER}" in the execution\'s input is not an object')
        claimed = envelope and envelope.get("delegator")
        delegator = await self._ledger.speaks_for(execution, user=None, claimed=claimed)
        return execution, delegator, envelope
