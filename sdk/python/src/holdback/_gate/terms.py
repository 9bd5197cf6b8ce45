"""The terms of a delegation: as users write them, and as the component takes them."""

import hashlib
from datetime import datetime
from typing import Any, Literal, TypedDict

from holdback._clock import Duration, instant, milliseconds
from holdback._gate.authority import Authority, terms_of
from holdback._gate.credentials import Credentials
from holdback._gate.delegation import Delegation
from holdback._gate.drivers import Request
from holdback._money import MoneyLike, minor_units

_DURATIONS = ("confirm_within", "stale_after", "poll_after", "poll_every")


class Terms(TypedDict, total=False):
    """The keyword arguments of `Supplier.delegate`, besides `hold`."""

    skill: str | None
    any_skill: bool
    key: str | None
    budget: str | None
    supersedes: Delegation | str | None
    accept_duplicate: bool
    id: str | None
    class_: str
    exemption: Literal["read_only", "shared_coordinator"] | None
    settle: Literal["on_completion", "manual"]
    fee_cap: MoneyLike | None
    deadline: datetime | None
    confirm_within: Duration | None
    stale_after: Duration | None
    poll_after: Duration | None
    poll_every: Duration | None
    context: str | None
    policy_version: str | None
    authority: Authority | None


def options_of(
    given: Terms, request: Request, currency: str, credentials: Credentials
) -> dict[str, Any]:
    options: dict[str, Any] = {"context": request.context}
    options.update((name, value) for name, value in given.items() if value is not None)
    for name in options.keys() & _DURATIONS:
        options[name] = milliseconds(options[name])
    if "fee_cap" in options:
        options["fee_cap"] = minor_units(options["fee_cap"], currency)
    if deadline := options.get("deadline"):
        options["deadline"] = instant("a deadline", deadline)
    if "authority" in options:
        options["authority"] = terms_of(options["authority"], credentials)
    if isinstance(options.get("supersedes"), Delegation):
        options["supersedes"] = options["supersedes"].id
    if "key" in options:
        options["payload_digest"] = hashlib.sha256(request.text.encode()).hexdigest()
    return options
