"""Where the extension sits in A2A's messages, and what the plugin tells the executor's wrapper."""

import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from a2a.server.context import ServerCallContext
from a2a.types import AgentCard, Message, Part, Role, Task
from a2a.utils.errors import (
    A2A_ERROR_MAPPING,
    ErrorMapping,
    InvalidRequestError,
)
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.exceptions import HTTPException

from holdback._errors import InvalidInput

URI = "urn:holdback:compensation:v1"


@dataclass
class Send:
    """One send on its way through the request handler."""

    delegator: str
    envelope: Any
    """None for work without the extension, and for a message that names its task."""
    may_interrupt: Callable[[], bool]
    repeat_of: str | None = None
    """Set by the wrapper: the task to answer with, in place of whatever it enqueued."""
    reply: Message | None = None
    """Set by the plugin: all that the wrapper is to enqueue, since a hook cannot end a stream."""

    def attach(self, context: ServerCallContext) -> None:
        context.state[URI] = self

    @staticmethod
    def of(context: ServerCallContext) -> "Send | None":
        found: Send | None = context.state.get(URI)
        return found


class _Forbidden(InvalidRequestError):
    pass


A2A_ERROR_MAPPING[_Forbidden] = ErrorMapping(403, "PERMISSION_DENIED", "PERMISSION_DENIED")


def forbidden(context: ServerCallContext, why: str) -> Exception:
    """HTTP 403, for which a2a-sdk has no error. Its JSON-RPC route for 0.3 cannot give one."""
    rpc_method = context.state.get("method")
    if rpc_method is None:
        return _Forbidden(why)
    return InvalidRequestError(why) if "/" in rpc_method else HTTPException(403, why)


def declaring(card: AgentCard, entry: dict[str, Any]) -> AgentCard:
    declared = AgentCard()
    declared.CopyFrom(card)
    extensions = declared.capabilities.extensions
    del extensions[:]
    extensions.extend(other for other in card.capabilities.extensions if other.uri != URI)
    ParseDict(entry, extensions.add())
    return declared


def envelope_of(message: Message) -> Any:
    if URI not in message.metadata.fields:
        return None
    try:
        return MessageToDict(message.metadata.fields[URI])
    except ValueError as error:
        raise InvalidInput(f"the extension's value is not JSON: {error}") from None


def agent_message(text: str, context_id: str, task_id: str = "") -> Message:
    return Message(
        message_id=str(uuid.uuid4()),
        role=Role.ROLE_AGENT,
        context_id=context_id,
        task_id=task_id,
        parts=[Part(text=text)],
    )


def answering_message(answer: Mapping[str, Any], context_id: str) -> Message:
    text = "The receipt is attached." if "receipt" in answer else "The undo is under way."
    message = agent_message(text, context_id or str(uuid.uuid4()))
    message.extensions.append(URI)
    message.metadata[URI] = dict(answer)
    return message


def answering_task(task: Task, answer: Mapping[str, Any] | None) -> Task:
    """A copy, because the task may be the store's own object."""
    answered = Task()
    answered.CopyFrom(task)
    if answer is not None:
        answered.metadata[URI] = dict(answer)
    return answered
