"""All that the buyer needs to know of a protocol. Every rule about it is in the component."""

import functools
import importlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from holdback._gate.credentials import Credentials
from holdback.core import Action
from holdback.core.gate import Outcome, View

if TYPE_CHECKING:
    from holdback._gate.http import Http

# A protocol's module here, which has a `DRIVER`, and the extra that the module needs.
_MODULES = {
    "a2a": ("a2a", "a2a"),
    "a2a-0.3": ("a2a", "a2a"),
    "mcp": ("mcp", "mcp"),
    "mcp-2025-11-25": ("mcp", "mcp"),
    "temporal": ("temporal", "temporal"),
    "step-functions": ("step_functions", "step-functions"),
}

ALWAYS_SERVED = ("a2a", "a2a-0.3")
"""But for the send, their actions are whole HTTP requests, which need no driver."""


class Request(NamedTuple):
    text: str
    """As it is stored: equal for equal messages, in every SDK."""
    context: str | None = None


@dataclass(frozen=True, slots=True)
class Line:
    """How to reach one delegation's peer."""

    view: View
    credentials: Credentials
    http: "Http"
    stream: bool = False
    push: dict[str, str] | None = None
    """The `url` and `token` for notifications."""


class Driver(Protocol):
    """An exception from `send` or `perform` is no answer. `NoAnswer` can say why."""

    def encode(self, message: Any, follows: View | None = None) -> Request:
        """Reads a user's message, before anything is held."""

    def send(
        self, line: Line, action: Action, request: str, stored: str | None
    ) -> AsyncGenerator[Outcome | str, None]:
        """Performs `send` or `answer`, once. `stored` is the result so far.

        It yields the outcome and then, if it streams, messages to `observe`.
        """

    async def perform(self, line: Line, action: Action) -> Outcome:
        """Performs any other action that has no `request`."""

    async def fetch(self, line: Line) -> str:
        """Reads the whole task from the peer, as a result is stored."""

    def decode(self, view: View, result: str) -> Any:
        """A result as the protocol's own client would give it, or None if that cannot read it."""

    def is_current(self, view: View, decoded: Any) -> bool:
        """Whether a result, which may be None, shows the task as the view has it."""

    def question(self, decoded: Any) -> object:
        """What tells one request for input from the next, or None if nothing does."""


@functools.cache
def driver_for(protocol: str) -> Driver:
    if protocol not in _MODULES:
        raise ModuleNotFoundError(f"this version of holdback cannot speak {protocol}")
    module, extra = _MODULES[protocol]
    try:
        driver: Driver = importlib.import_module(f"{__name__}.{module}").DRIVER
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"speaking {protocol} needs holdback[{extra}]") from error
    return driver
