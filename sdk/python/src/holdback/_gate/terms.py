"""The terms of a delegation: as users write them, and as the engine takes them."""

from collections.abc import Mapping, Sequence, Set
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from holdback._clock import Duration, instant, milliseconds
from holdback._gate import messages
from holdback._gate.authority import Authority, terms_of
from holdback._money import MoneyLike, spell

if TYPE_CHECKING:
    from holdback._gate.delegation import Delegation

_DURATIONS = {"send_within", "confirm_within", "stale_after", "poll_after", "poll_every"}


class Terms(TypedDict, total=False):
    """The keyword arguments of `Supplier.delegate` and of a guarded function, besides `hold`."""

    skill: str | None
    any_skill: bool
    key: str | None
    budget: str | None
    budgets: Sequence[str] | None
    actor: str | None
    labels: Mapping[str, str] | None
    reference: str | None
    summary: str | None
    reader: str | None
    supersedes: "Delegation | str | None"
    accept_duplicate: bool
    id: str | None
    class_: str
    exemption: Literal["read_only", "shared_coordinator"] | None
    settle: Literal["on_completion", "manual"]
    fee_cap: MoneyLike | None
    deadline: datetime | None
    send_within: Duration | None
    confirm_within: Duration | None
    stale_after: Duration | None
    poll_after: Duration | None
    poll_every: Duration | None
    context: str | None
    policy_version: str | None
    authority: Authority | None
    revoke_on_stop: bool


def work_of(protocol: str, message: Any, hold: MoneyLike, given: Terms) -> dict[str, Any]:
    """The `message` and the `terms` of the engine's `delegate`."""
    terms = written_terms(hold, given)
    return {"message": messages.write(protocol, message), "terms": terms}


def written_terms(hold: MoneyLike, given: Terms) -> dict[str, Any]:
    """The engine's `Terms`. `revoke_on_stop` is about this caller, and is not kept with them."""
    check_keywords(given, Terms.__optional_keys__)
    terms = {
        name.removesuffix("_"): _written(name, value)
        for name, value in given.items()
        if value is not None and name != "revoke_on_stop"
    }
    return terms | {"hold": spell(hold)}


def check_keywords(given: Mapping[str, object], known: Set[str]) -> None:
    if unknown := given.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def _written(name: str, value: Any) -> object:
    match name:
        case "fee_cap":
            return spell(value)
        case "labels" if isinstance(value, Mapping):
            return dict(value)
        case "deadline":
            return instant("a deadline", value)
        case "authority":
            return terms_of(value)
        case "supersedes":
            return getattr(value, "id", value)
    return milliseconds(value) if name in _DURATIONS else value
