"""AWS Step Functions, through boto3."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import boto3
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import ClientError

from holdback._errors import InvalidInput
from holdback._gate import http
from holdback._gate.drivers import Line, Request
from holdback._gate.drivers.client import ClientDriver, Connected, run_input, supplier_of
from holdback._gate.supplier import Supplier
from holdback._json import canonical
from holdback.core import Action
from holdback.core.gate import Outcome, View

if TYPE_CHECKING:
    from holdback._gate.gate import Gate

_CONFIG = Config(
    retries={"total_max_attempts": 1}, connect_timeout=10, read_timeout=http.EXCHANGE_SECONDS
)
# The waits between looks at a compensation. One that outlasts them is asked for again.
_PAUSES_SECONDS = (0.1, 0.2, 0.4, 0.8, 1, 1, 2, 2, 4, 4, 4)
# A description is eventually consistent, so the first look at a new execution waits.
_POLL_AFTER_MS = 1000


async def connect(
    gate: "Gate",
    state_machine: str,
    *,
    extension: Mapping[str, Any] | None = None,
    compensation: str | None = None,
    session: boto3.Session | None = None,
    endpoint_url: str | None = None,
) -> Supplier:
    """The supplier that runs the Standard workflow whose ARN is `state_machine`.

    `extension` is what its `Ledger.extension` gives; without it, only a ruling can end an undo.
    `compensation` is the ARN of the state machine that undoes work: by default the one named
    `holdback_compensate` in the same account and region. Delegate an execution's input, as a
    dict. After a restart, connect again to resume.
    """
    state_machine = state_machine.strip()
    match state_machine.split(":"):
        case ["arn", _, "states", region, _, "stateMachine", _, *_]:
            pass
        case _:
            raise InvalidInput("state_machine is not the ARN of a state machine")

    def make_client() -> Any:
        return (session or boto3.Session()).client(
            "stepfunctions", region_name=region, endpoint_url=endpoint_url, config=_CONFIG
        )

    client = await asyncio.to_thread(make_client)
    terms = {
        "protocol": "step-functions",
        "endpoint": client.meta.endpoint_url,
        "supplier": state_machine,
        "route": {"state_machine": state_machine, "compensation": compensation},
        "poll_after": _POLL_AFTER_MS,
    }
    return supplier_of(gate, terms, Connected(via=client), extension)


class StepFunctions(ClientDriver[Any]):
    def encode(self, message: Any, follows: View | None = None) -> Request:
        return Request(canonical({"input": run_input(message)}))

    async def call(self, line: Line, action: Action, request: str | None) -> Outcome:
        client, detail = self.client(line), action.detail
        if request is not None:
            detail = detail | {"input": json.loads(request)["input"] | detail["input"]}
        try:
            response = await _invoke(client, detail)
            for pause in _PAUSES_SECONDS if "then" in detail else ():
                await asyncio.sleep(pause)
                # A description is eventually consistent, so a new execution may not show yet.
                with contextlib.suppress(client.exceptions.ExecutionDoesNotExist):
                    response = await _invoke(client, detail["then"])
                    if not detail["then"]["while"].items() <= response.items():
                        break
        except ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            return Outcome(action.ticket, status, _write(error.response))
        return Outcome(action.ticket, 200, _write(response))

    async def fetch(self, line: Line) -> str:
        call = {"method": "DescribeExecution", "params": {"executionArn": line.view.task_id}}
        return _write(await _invoke(self.client(line), call))

    def decode(self, view: View, result: str) -> Any:
        return json.loads(result)

    def is_current(self, view: View, decoded: Any) -> bool:
        if view.task_id is None or view.task in ("working", "gone"):
            return True
        return bool(decoded and decoded.get("status") == view.detail.get("peer_state"))


DRIVER = StepFunctions()


async def _invoke(client: Any, call: Mapping[str, Any]) -> dict[str, Any]:
    # A repeated start is the same start only if its input is the same text.
    params = call["params"] | ({"input": canonical(call["input"])} if "input" in call else {})
    method = getattr(client, xform_name(call["method"]))
    return dict(await asyncio.to_thread(method, **params))


def _write(response: Mapping[str, Any]) -> str:
    body = {name: value for name, value in response.items() if name != "ResponseMetadata"}
    return json.dumps(body, default=lambda time: time.timestamp())
