"""Temporal, through temporalio's workflow service."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from google.protobuf.json_format import MessageToDict, ParseDict
from temporalio.api.workflowservice import v1 as messages
from temporalio.client import Client
from temporalio.converter import WorkflowSerializationContext
from temporalio.service import RPCError

from holdback._gate import supplier
from holdback._gate.supplier import Supplier
from holdback._host import Access, failed
from holdback._json import compact, document

if TYPE_CHECKING:
    from holdback._gate.gate import Gate

_COMPLETED = "workflowExecutionCompletedEventAttributes"


class Result(NamedTuple):
    """How a workflow closed."""

    value: Any
    """What it returned. None unless it completed."""
    event: dict[str, Any]
    """The closing event of its history, as JSON."""


async def connect(
    gate: "Gate",
    client: Client,
    *,
    task_queue: str,
    extension: Mapping[str, Any] | None = None,
    stop: Literal["cancel", "terminate"] = "cancel",
) -> Supplier:
    """The supplier whose workers poll `task_queue` in the client's namespace.

    `extension` is what its `Ledger.extension` gives; without it, only a ruling can end an undo.
    Delegate `{"workflow": name, "input": {...}}`. After a restart, connect again to resume.
    """
    config = client.service_client.config
    address = {
        "endpoint": f"{'https' if config.tls else 'http'}://{config.target_host}",
        "namespace": client.namespace,
        "task_queue": task_queue,
        "stop": stop,
        "extension": document(extension),
    }
    return await supplier.connect(gate._host, {"temporal": address}, Access(vendor=_Client(client)))


def read_result(fields: Mapping[str, Any]) -> Result:
    return Result(fields["value"], fields["event"])


class _Client:
    protocol = "temporal"

    def __init__(self, client: Client) -> None:
        self._client = client

    async def call(self, call: Mapping[str, Any], /) -> dict[str, Any]:
        name, params = call["method"], json.loads(call["params"])
        try:
            request = ParseDict(params, getattr(messages, f"{name}Request")())
            # A codec may choose its key by the workflow, as it does for the client's own calls.
            id = params.get("execution", params).get("workflowId", "")
            context = WorkflowSerializationContext(params["namespace"], id)
            converter = self._client.data_converter.with_context(context)
            if call["input"] is not None:
                request.input.payloads.extend(await converter.encode([json.loads(call["input"])]))
        except Exception as error:
            return failed("not_started", error)
        method = getattr(self._client.workflow_service, re.sub(r"\B([A-Z])", r"_\1", name).lower())
        try:
            response = await method(request, retry=False)
        except RPCError as error:
            body = compact({"code": error.status, "message": error.message})
            return {"refused": {"status": None, "body": body}}
        fields = MessageToDict(response)
        # Only the client's converter can read a result that its codec has sealed.
        for index, event in enumerate(fields.get("history", {}).get("events", ())):
            if _COMPLETED in event:
                ending = response.history.events[
                    index
                ].workflow_execution_completed_event_attributes
                event[_COMPLETED]["result"] = await converter.decode(ending.result.payloads)
        return {"returned": {"body": compact(fields)}}
