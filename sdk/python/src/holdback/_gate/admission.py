"""Puts a connection's tokens to the component's admission, before each delegation."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from holdback._clock import Clock
from holdback._gate.credentials import Credentials
from holdback._gate.tokens import Token, bare, current
from holdback._worker import log
from holdback.core import admission


class Rules(TypedDict, total=False):
    """What admission is told besides the card and the token."""

    holds: Sequence[str]
    require: Mapping[str, Sequence[str]]
    hops: Sequence[Mapping[str, Any]]
    aliases: Mapping[str, Sequence[str]]
    strict: bool
    others: Sequence[str]


@dataclasses.dataclass
class Admission:
    prepared: str
    credentials: Credentials
    scopes: Token | Sequence[str] | None
    options: dict[str, Any]
    clock: Clock
    _warned: set[str] = dataclasses.field(default_factory=set)

    async def __call__(self, asked: dict[str, Any]) -> Credentials:
        """Raises unless the tokens cover the task's whole life. Gives the token that it judged."""
        work, control = self.credentials.token, self.credentials.control_token
        token = None if work is None else await current(work)
        options = self.options | {"refreshable": callable(work)} | asked
        self._admit(await self._grant(token), options)
        if control is not None:
            # It starts no skill and came down no chain, but it reads, cancels and compensates.
            options |= {"skill": None, "any_skill": True, "hops": None}
            options |= {"refreshable": callable(control)}
            self._admit(await self._grant(await current(control)), options)
        return dataclasses.replace(self.credentials, token=token)

    async def _grant(self, token: str | None) -> admission.Grant:
        if token is not None:
            bare(token)  # One that no header can carry is refused before anything is held.
        if self.scopes is None:
            return admission.Scopes("") if token is None else admission.Token(token)
        if isinstance(self.scopes, Sequence) and not isinstance(self.scopes, str):
            return admission.Scopes(" ".join(self.scopes))
        told = await current(self.scopes)
        return admission.Token(told) if told.lstrip().startswith("{") else admission.Scopes(told)

    def _admit(self, grant: admission.Grant, options: dict[str, Any]) -> None:
        decision = admission.admit(self.prepared, grant, options, self.clock.now())
        warnings = [decision.detail.get("message"), *decision.detail.get("warnings", ())]
        for warning in warnings:
            if warning and warning not in self._warned:
                self._warned.add(warning)
                log.warning("admitted with a warning: %s", warning)
