"""A supplier that work can be delegated to."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, TypeAlias, Unpack

from holdback import _telemetry
from holdback._gate.authority import pin
from holdback._gate.credentials import Credentials
from holdback._gate.delegation import Delegation
from holdback._gate.drivers import driver_for
from holdback._gate.runtime import Replied, Runtime
from holdback._gate.terms import Terms, options_of
from holdback._money import Money, MoneyLike
from holdback.core import gate

Updates: TypeAlias = Literal["stream", "push", "poll"]
Admit: TypeAlias = Callable[[dict[str, Any]], Awaitable[Credentials]]
"""Takes admission's options. It raises, or gives the very credentials that it judged."""

# With a stream or a webhook, polling is only the safety net.
_SAFETY_NET_MS = 5000


class Supplier:
    """Made by `Gate.connect`."""

    def __init__(
        self,
        runtime: Runtime,
        terms: Mapping[str, Any],
        credentials: Credentials,
        admit: Admit | None = None,
        updates: Updates = "poll",
    ) -> None:
        """`terms` has the `protocol`, `endpoint` and `supplier`, and the options that follow."""
        self._runtime = runtime
        self._options = dict(terms)
        self._protocol: str = self._options.pop("protocol")
        self._credentials = credentials
        self._admit = admit
        self.name: str = self._options.pop("supplier")
        self.endpoint: str = self._options.pop("endpoint")
        self.cooperative: bool = terms.get("cooperative", False)
        self.updates = updates
        runtime.protocols.add(self._protocol)
        runtime.keyring.connect(self.name, self.endpoint, credentials)
        runtime.suppliers[self.name, self.endpoint] = self

    async def delegate(
        self, message: Any, *, hold: MoneyLike, **terms: Unpack[Terms]
    ) -> Delegation:
        """Checks the token, holds the amount, and sends the work.

        It returns once the send has had an outcome, whatever that was: `view.task` is `in_doubt`
        if there was no answer. If it raises a `HoldbackError`, nothing was held or sent.
        Cancelling it does not abandon a delegation that was saved.
        """
        return await self._delegate(message, hold, terms, None)

    async def _delegate(
        self, message: Any, hold: MoneyLike, given: Terms, follows: gate.View | None
    ) -> Delegation:
        if unknown := given.keys() - Terms.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        with _telemetry.span("delegate", supplier=self.name) as span:
            request = driver_for(self._protocol).encode(message, follows)
            amount = Money(hold)
            options = options_of(given, request, amount.currency, self._credentials)
            asked = {name: options.pop(name, None) for name in ("skill", "any_skill")}
            terms = self._terms(amount, options)
            admitted = self._credentials
            if "authority" in options:
                asked["refreshable"] = False
            if self._admit:
                admitted = await self._admit(asked | {"horizon": options.get("deadline")})
            if "authority" in options:
                admitted = await pin(admitted)
            opening = self._open(terms, request.text, admitted)
            view, replied = await self._runtime.see_through(opening)
            if span:
                span.set_attribute("holdback.id", view.id)
            answered = await asyncio.shield(replied) if replied else None
            return Delegation(self._runtime, answered or view, self)

    async def _open(
        self, terms: gate.Terms, request: str, admitted: Credentials
    ) -> tuple[gate.View, Replied | None]:
        runtime = self._runtime
        step = await runtime.book.open(terms, request)
        if not isinstance(step, gate.Step):
            return gate.inspect(step["state"], runtime.clock.now()), None
        runtime.keyring.remember(
            step.view.id, admitted if admitted.sent_token else self._credentials
        )
        await runtime.saved(step)
        if not any(action.kind == "send" for action in step.actions):
            return step.view, None
        return step.view, runtime.send(step, request, admitted)

    def _terms(self, hold: Money, options: dict[str, Any]) -> gate.Terms:
        if self.updates != "poll":
            options.setdefault("poll_after", _SAFETY_NET_MS)
        id, class_ = options.pop("id", None), options.pop("class_", "procurement")
        return gate.Terms(
            self._protocol,
            self.endpoint,
            self._runtime.delegator,
            self.name,
            class_,
            hold.minor_units,
            hold.currency,
            self._options | options,
            id,
        )

    def __repr__(self) -> str:
        return f"<Supplier {self.name!r}>"
