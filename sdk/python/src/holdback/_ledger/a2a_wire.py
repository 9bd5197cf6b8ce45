"""Where the extension sits in A2A's messages, and what the plugin tells the executor's wrapper."""

import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from a2a.server.context import ServerCallContext
from a2a.types import AgentCard, Message, Part, Role, Task, TaskState
from a2a.utils.errors import (
    A2A_ERROR_MAPPING,
    ErrorMapping,
    InvalidParamsError,
    InvalidRequestError,
    TaskNotCancelableError,
    TaskNotFoundError,
)
from google.protobuf.json_format import MessageToDict, ParseDict
from starlette.exceptions import HTTPException

from holdback._json import compact
from holdback._ledger.work import Work

URI = "urn:holdback:compensation:v1"


@dataclass
class Send:
    """One send on its way through the request handler."""

    inbound: Mapping[str, Any]
    """What the engine said of it: the `work` to admit."""
    asked: Callable[[], Mapping[str, Any] | None]
    """Who would have to answer a question, as the engine's `Asked`."""
    repeat_of: Work | None = None
    """Set by the wrapper: the work whose task to answer with, in place of what it enqueued."""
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


_REFUSALS = {
    "task_not_found": TaskNotFoundError,
    "not_cancelable": TaskNotCancelableError,
    "invalid": InvalidParamsError,
}


def refusal(refuse: Mapping[str, str], context: ServerCallContext) -> Exception:
    why = refuse["message"]
    if refuse["kind"] != "forbidden":
        return _REFUSALS[refuse["kind"]](message=why)
    # a2a-sdk has no error for HTTP 403, and its JSON-RPC route for 0.3 cannot give one.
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


def envelope_of(message: Message) -> str | None:
    if URI not in message.metadata.fields:
        return None
    try:
        return compact(MessageToDict(message.metadata.fields[URI]))
    except ValueError as error:
        raise InvalidParamsError(message=f"the extension's value is not JSON: {error}") from None


def state_name(state: TaskState) -> str:
    """As the engine spells it."""
    return TaskState.Name(state).removeprefix("TASK_STATE_").lower()


def state_named(name: str) -> TaskState:
    state: TaskState = getattr(TaskState, f"TASK_STATE_{name.upper()}")
    return state


def agent_message(text: str, context_id: str, task_id: str = "") -> Message:
    return Message(
        message_id=str(uuid.uuid4()),
        role=Role.ROLE_AGENT,
        context_id=context_id,
        task_id=task_id,
        parts=[Part(text=text)],
    )


def answering_task(task: Task, answer: str | None) -> Task:
    """A copy, because the task may be the store's own object."""
    answered = Task()
    answered.CopyFrom(task)
    if answer is not None:
        answered.metadata[URI] = json.loads(answer)
    return answered
