"""A supplier that work can be delegated to."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

from holdback._gate.delegation import Delegation, open_delegation
from holdback._gate.terms import Terms, check_keywords, work_of
from holdback._host import Access, Host
from holdback._json import compact
from holdback._keys import KeySource, Signer, jwks_text
from holdback._money import MoneyLike

Updates: TypeAlias = Literal["stream", "push", "poll"]


class Rules(TypedDict, total=False):
    """What admission is told besides the card and the token."""

    holds: Sequence[str]
    require: Mapping[str, Sequence[str]]
    hops: Sequence[Mapping[str, Any]]
    aliases: Mapping[str, Sequence[str]]
    strict: bool
    others: Sequence[str]


class Supplier:
    """Made by `Gate.connect`."""

    def __init__(self, host: Host, connected: Mapping[str, Any], access: Access) -> None:
        self.name: str = connected["name"]
        self.endpoint: str = connected["endpoint"]
        self.cooperative: bool = connected["cooperative"]
        self.updates: Updates = connected["updates"]
        self._host = host
        self._protocol: str = connected["protocol"]
        self._connection: str = connected["connection"]
        self._access = access

    async def delegate(
        self, message: Any, *, hold: MoneyLike, **terms: Unpack[Terms]
    ) -> Delegation:
        """Checks the token, holds the amount, and sends the work.

        It returns once the send has had an outcome, whatever that was: `view.task` is `in_doubt`
        if there was no answer. If it raises a `HoldbackError`, nothing was held or sent.
        Cancelling it does not abandon a delegation that was saved, unless `revoke_on_stop`.
        """
        work = self._work(message, hold, terms)
        return await open_delegation(self._host, {"delegate": work}, terms, self.name, self)

    def _work(self, message: Any, hold: MoneyLike, terms: Terms) -> dict[str, Any]:
        return work_of(self._protocol, message, hold, terms) | {"connection": self._connection}

    def __repr__(self) -> str:
        return f"<Supplier {self.name!r}>"


async def connect(
    host: Host,
    address: Mapping[str, Any],
    access: Access,
    keys: KeySource | Signer | None = None,
    rules: Rules | None = None,
    moved_from: str | None = None,
    recipe: str | None = None,
) -> Supplier:
    check_keywords(rules or {}, Rules.__optional_keys__)
    given = {name: value for name, value in (rules or {}).items() if value is not None}
    command = {
        "to": address,
        "keys": jwks_text(keys),
        "admission": compact(given) if given else None,
        "moved_from": moved_from,
        "recipe": recipe,
    }
    return Supplier(host, await host.run({"buyer": {"connect": command}}, access=access), access)
