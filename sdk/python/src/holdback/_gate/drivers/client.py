"""What the drivers share whose every action is one call through an official client."""

import abc
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from holdback._errors import InvalidInput, NoAnswer
from holdback._gate.credentials import Credentials
from holdback._gate.drivers import Line
from holdback._gate.supplier import Supplier
from holdback._keys import KeySource, Signer, load_jwks
from holdback.core import Action
from holdback.core.gate import Outcome

if TYPE_CHECKING:
    from holdback._gate.gate import Gate

_Client = TypeVar("_Client")


@dataclass(frozen=True, slots=True)
class Connected(Credentials):
    """A client carries its own credentials, so it is kept and found as tokens are."""

    via: Any = field(default=None, repr=False)


class ClientDriver(abc.ABC, Generic[_Client]):
    @abc.abstractmethod
    async def call(self, line: Line, action: Action, request: str | None) -> Outcome:
        """Makes the call in the action's detail, with the stored `request` if it is a send."""

    async def send(
        self, line: Line, action: Action, request: str, stored: str | None
    ) -> AsyncGenerator[Outcome | str, None]:
        yield await self.call(line, action, request)

    async def perform(self, line: Line, action: Action) -> Outcome:
        return await self.call(line, action, None)

    def question(self, decoded: Any) -> object:
        return None

    def client(self, line: Line) -> _Client:
        if not isinstance(line.credentials, Connected):
            raise NoAnswer("no client for this supplier: connect it")
        client: _Client = line.credentials.via
        return client


def supplier_of(
    gate: "Gate",
    terms: dict[str, Any],
    credentials: Connected,
    extension: Mapping[str, Any] | None,
    keys: KeySource | Signer | None = None,
) -> Supplier:
    """`extension` is the supplier's entry, or only its `params`. Without one, `terms` names it."""
    terms = terms | {"oversight_keys": gate._oversight}
    if extension is not None:
        params = extension.get("params", extension) if isinstance(extension, Mapping) else None
        if not isinstance(params, Mapping) or not isinstance(params.get("issuer"), str):
            raise InvalidInput("the supplier's extension has no issuer: see Ledger.extension")
        terms |= {
            "supplier": params["issuer"],
            "cooperative": True,
            "ledger": params.get("ledger"),
            "supplier_keys": params.get("keys") if keys is None else load_jwks(keys),
        }
    return Supplier(gate._runtime, terms, credentials)


def run_input(value: object) -> dict[str, Any]:
    if not isinstance(value, Mapping) or "holdback" in value:
        raise InvalidInput('a run\'s input is one JSON object, with no member named "holdback"')
    return dict(value)
