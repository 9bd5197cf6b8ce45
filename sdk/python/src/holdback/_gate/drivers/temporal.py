"""Temporal, through temporalio's workflow service."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from google.protobuf.json_format import MessageToDict, ParseDict
from temporalio.api.workflowservice import v1 as messages
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from holdback._errors import InvalidInput
from holdback._gate.drivers import Line, Request
from holdback._gate.drivers.client import ClientDriver, Connected, run_input, supplier_of
from holdback._gate.supplier import Supplier
from holdback._json import canonical, compact
from holdback.core import Action
from holdback.core.gate import Outcome, View

if TYPE_CHECKING:
    from holdback._gate.gate import Gate

# gRPC's own mapping. Every other code may be the client's own, and leaves the call in doubt.
_HTTP_STATUS = {
    RPCStatusCode.INVALID_ARGUMENT: 400,
    RPCStatusCode.FAILED_PRECONDITION: 400,
    RPCStatusCode.UNAUTHENTICATED: 401,
    RPCStatusCode.PERMISSION_DENIED: 403,
    RPCStatusCode.NOT_FOUND: 404,
    RPCStatusCode.ALREADY_EXISTS: 409,
    RPCStatusCode.RESOURCE_EXHAUSTED: 429,
}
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
    endpoint = f"{'https' if config.tls else 'http'}://{config.target_host}"
    terms = {
        "protocol": "temporal",
        "endpoint": endpoint,
        "supplier": f"{endpoint}/{client.namespace}/{task_queue}",
        "route": {"namespace": client.namespace, "task_queue": task_queue, "stop": stop},
    }
    return supplier_of(gate, terms, Connected(via=client), extension)


class Temporal(ClientDriver[Client]):
    def encode(self, message: Any, follows: View | None = None) -> Request:
        match message:
            case {"workflow": str(workflow), **rest} if workflow and rest.keys() <= {"input"}:
                value = run_input(rest.get("input", {}))
                return Request(canonical({"workflow": workflow, "input": value}))
        raise InvalidInput('work for Temporal is {"workflow": name, "input": {...}}')

    async def call(self, line: Line, action: Action, request: str | None) -> Outcome:
        client, detail = self.client(line), action.detail
        if request is not None:
            work = json.loads(request)
            detail = detail | {
                "params": detail["params"] | {"workflowType": {"name": work["workflow"]}},
                "input": work["input"] | detail["input"],
            }
        try:
            response = await _invoke(client, detail)
            if "then" in detail:
                response = await _invoke(client, detail["then"])
        except RPCError as error:
            body = compact({"code": error.status, "message": error.message})
            return Outcome(action.ticket, _HTTP_STATUS.get(error.status, 503), body)
        return Outcome(action.ticket, 200, compact(response))

    async def fetch(self, line: Line) -> str:
        params = {
            "namespace": line.view.detail["route"]["namespace"],
            "execution": {"workflowId": line.view.task_id},
            "historyEventFilterType": "HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT",
        }
        call = {"method": "GetWorkflowExecutionHistory", "params": params}
        return compact(await _invoke(self.client(line), call))

    def decode(self, view: View, result: str) -> Result | None:
        match json.loads(result):
            case {"history": {"events": [event]}} | ({"eventType": _} as event):
                values = event.get(_COMPLETED, {}).get("result") or [None]
                return Result(values[0], event) if isinstance(values, list) else None
        return None

    def is_current(self, view: View, decoded: Any) -> bool:
        return decoded is not None or view.task_id is None or view.task in ("working", "gone")


DRIVER = Temporal()


async def _invoke(client: Client, call: Mapping[str, Any]) -> dict[str, Any]:
    request = ParseDict(call["params"], getattr(messages, f"{call['method']}Request")())
    if "input" in call:
        request.input.payloads.extend(await client.data_converter.encode([call["input"]]))
    method = getattr(client.workflow_service, re.sub(r"\B([A-Z])", r"_\1", call["method"]).lower())
    response = await method(request, retry=False)
    body: dict[str, Any] = MessageToDict(response)
    # Only the client's converter can read a result that its codec has sealed.
    for index, event in enumerate(body.get("history", {}).get("events", ())):
        if _COMPLETED in event:
            ending = response.history.events[index].workflow_execution_completed_event_attributes
            event[_COMPLETED]["result"] = await client.data_converter.decode(ending.result.payloads)
    return body
