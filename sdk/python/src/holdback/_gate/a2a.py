"""A2A messages and results, as a2a-sdk's types."""

import contextlib
from collections.abc import Mapping
from typing import Any, cast

from a2a.types import Message, Part, SendMessageResponse, Task
from google.protobuf import message as protobuf
from google.protobuf.json_format import MessageToDict, ParseDict, ParseError

from holdback._errors import InvalidInput


def write_message(message: object) -> dict[str, Any]:
    match message:
        case str():
            return {"parts": [{"text": message}]}
        case Mapping():
            return {"parts": [{"data": dict(message)}]}
        case Message():
            return MessageToDict(message)
        case [*parts] if all(isinstance(part, Part) for part in parts):
            return MessageToDict(Message(parts=cast(list[Part], parts)))
    raise InvalidInput(
        "a message is text, a dict of data, a list of a2a Parts or an a2a Message, "
        f"not {type(message).__name__}"
    )


def read_result(fields: Mapping[str, Any]) -> Task | Message:
    answer = SendMessageResponse()
    _fill(answer, fields)
    return answer.task if answer.HasField("task") else answer.message


def _fill(message: protobuf.Message, fields: Mapping[str, Any]) -> None:
    """Sets each field that protobuf can read, so one odd member does not lose a paid result."""
    for name, value in fields.items():
        field = message.DESCRIPTOR.fields_by_camelcase_name.get(name)
        if field is None or _set(message, name, value):
            continue
        message.ClearField(field.name)
        if field.message_type is None or field.message_type.full_name.startswith("google."):
            continue
        inner = getattr(message, field.name)
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                _fill(inner.add() if hasattr(inner, "add") else inner, item)


def _set(message: protobuf.Message, name: str, value: object) -> bool:
    with contextlib.suppress(ParseError, ValueError, TypeError, OverflowError):
        ParseDict({name: value}, message, ignore_unknown_fields=True)
        return True
    return False
