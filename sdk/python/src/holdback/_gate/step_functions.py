"""AWS Step Functions, through boto3."""

import asyncio
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import boto3
from botocore import exceptions, xform_name
from botocore.config import Config

from holdback._errors import InvalidInput
from holdback._gate import supplier
from holdback._gate.supplier import Supplier
from holdback._host import Access, failed, in_thread
from holdback._json import document

if TYPE_CHECKING:
    from holdback._gate.gate import Gate

_CONFIG = Config(retries={"total_max_attempts": 1}, connect_timeout=10, read_timeout=30)
# With no retries, each of these means that the one attempt was never sent.
_NOT_SENT = (
    exceptions.ConnectTimeoutError,
    exceptions.CredentialRetrievalError,
    exceptions.EndpointConnectionError,
    exceptions.NoCredentialsError,
    exceptions.ParamValidationError,
)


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
    address = {
        "endpoint": client.meta.endpoint_url,
        "state_machine": state_machine,
        "compensation": compensation,
        "extension": document(extension),
    }
    access = Access(vendor=_Client(client))
    return await supplier.connect(gate._host, {"step_functions": address}, access)


class _Client:
    protocol = "step-functions"

    def __init__(self, client: Any) -> None:
        self._client = client

    async def call(self, call: Mapping[str, Any], /) -> dict[str, Any]:
        method = getattr(self._client, xform_name(call["method"]))
        params = json.loads(call["params"])
        if call["input"] is not None:
            params["input"] = call["input"]
        try:
            response = await in_thread(method, **params)
        except exceptions.ClientError as error:
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            return {"refused": {"status": status, "body": _write(error.response)}}
        except _NOT_SENT as error:
            return failed("not_started", error)
        return {"returned": {"body": _write(response)}}


def _write(response: Mapping[str, Any]) -> str:
    body = {name: value for name, value in response.items() if name != "ResponseMetadata"}
    return json.dumps(body, default=lambda time: time.timestamp())
