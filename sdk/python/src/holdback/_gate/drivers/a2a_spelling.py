"""Between a2a-sdk's types and the JSON that is stored, in each of A2A's three spellings."""

import json
from collections.abc import Mapping
from typing import Any, cast

from a2a.compat.v0_3 import a2a_v0_3_pb2, conversions, proto_utils
from a2a.compat.v0_3 import types as v03
from a2a.types import Message, Part, Role, SendMessageResponse, Task
from a2a.utils.errors import A2AError
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from holdback._errors import InvalidInput, TooLarge
from holdback._gate.drivers import Request
from holdback._gate.http import BODY_BYTES
from holdback._json import canonical, compact
from holdback.core.gate import View

REST = "HTTP+JSON"


def write_request(message: object, follows: View | None) -> Request:
    fields = _fields_of(message)
    if "taskId" in fields:
        raise InvalidInput("the message names a task: to reply to one, use its delegation's answer")
    if not fields.get("parts"):
        raise InvalidInput("the message has no parts")
    fields.pop("messageId", None)
    context = fields.pop("contextId", None)
    fields["role"] = Role.Name(Role.ROLE_USER)
    if follows and follows.task_id:
        fields.setdefault("referenceTaskIds", [follows.task_id])
    text = canonical({"message": fields})
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InvalidInput("the message is not valid Unicode: it has a lone surrogate") from None
    if size > BODY_BYTES:
        raise TooLarge(f"the message is over the limit of {BODY_BYTES} bytes")
    return Request(text, context)


def read_request(request: str, fields: Mapping[str, Any]) -> Message:
    """The stored message, with the fields that the component sets on it."""
    message = ParseDict(json.loads(request)["message"], Message())
    message.MergeFrom(ParseDict(dict(fields), Message()))
    return message


def write_task(task: Task, view: View) -> str:
    if view.protocol == "a2a":
        return compact({"task": MessageToDict(task)})
    old = conversions.to_compat_task(task)
    if view.detail["binding"] == REST:
        return compact({"task": MessageToDict(proto_utils.ToProto.task(old))})
    return compact({"task": old.model_dump(by_alias=True, exclude_none=True, mode="json")})


def read_result(result: str, view: View) -> Task | Message | None:
    """None if the SDK cannot read it. The shape decides, since a server may push 1.0 to 0.3."""
    fields = json.loads(result)
    held = fields.get("task") or fields["message"]
    try:
        status = held.get("status") or {}
        if str(status.get("state") or held.get("role")).islower():
            if "task" in fields:
                return conversions.to_core_task(v03.Task.model_validate(held))
            return conversions.to_core_message(v03.Message.model_validate(held))
        messages = [held, status.get("message") or {}, *(held.get("history") or ())]
        is_old_rest = (view.protocol, view.detail["binding"]) == ("a2a-0.3", REST)
        if is_old_rest and not any("parts" in message for message in messages):
            old = ParseDict(fields, a2a_v0_3_pb2.SendMessageResponse(), ignore_unknown_fields=True)
            if old.HasField("task"):
                return conversions.to_core_task(proto_utils.FromProto.task(old.task))
            return conversions.to_core_message(proto_utils.FromProto.message(old.msg))
        answer = ParseDict(fields, SendMessageResponse(), ignore_unknown_fields=True)
    except (ValueError, TypeError, AttributeError, ParseError, A2AError):
        return None
    return answer.task if answer.HasField("task") else answer.message


def _fields_of(message: object) -> dict[str, Any]:
    match message:
        case str():
            return {"parts": [{"text": message}]}
        case Mapping():
            return _reread({"parts": [{"data": dict(message)}]})
        case Message():
            return _reread(MessageToDict(message))
        case [*parts] if all(isinstance(part, Part) for part in parts):
            return _reread(MessageToDict(Message(parts=cast(list[Part], parts))))
    raise InvalidInput(
        "a message is text, a dict of data, a list of a2a Parts or an a2a Message, "
        f"not {type(message).__name__}"
    )


def _reread(fields: dict[str, Any]) -> dict[str, Any]:
    """Protobuf has only doubles, so 40 and 40.0 are one request."""
    read: dict[str, Any] = json.loads(compact(fields), parse_float=_number, parse_int=_integer)
    return read


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _integer(text: str) -> int:
    if abs(number := int(text)) > 2**53:
        raise InvalidInput("A2A would round a number above 2^53: send it as a string")
    return number
