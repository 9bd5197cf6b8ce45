"""One exception for each of the component's error codes, and the few that are the host's own."""

import json
from collections.abc import Mapping
from typing import Any


class HoldbackError(Exception):
    """A refusal. It changed nothing, and its message holds no token."""

    code: str = "internal"

    def __init__(self, message: str, detail: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.detail: Mapping[str, Any] = detail or {}


class CapabilityScopeDivergence(HoldbackError):
    """The token cannot cover the task's whole life. Nothing was held or sent."""

    code = "capability_scope_divergence"

    @property
    def missing(self) -> list[str]:
        """The fewest scopes that would do."""
        return list(self.detail.get("missing", ()))


class CompensationUnconfirmedError(HoldbackError):
    """Nothing shows yet that the work is undone, so the hold stays."""

    code = "compensation_unconfirmed"


class EvidenceRefused(CompensationUnconfirmedError):
    """A receipt or ruling does not count."""

    code = "evidence_refused"


class NotAllowed(HoldbackError):
    """The state forbids the event."""

    code = "not_allowed"


class Fenced(HoldbackError):
    """The delegator took the work back, so no effect may begin."""

    code = "fenced"


class InvalidInput(HoldbackError, ValueError):
    """An argument cannot be understood."""

    code = "invalid_input"


class CorruptState(HoldbackError):
    """What is stored is damaged, or was written by a newer version."""

    code = "corrupt_state"


class TooLarge(HoldbackError, ValueError):
    """An input is past its limit."""

    code = "too_large"


class BudgetExceeded(HoldbackError):
    """A budget refused the hold. `detail` has the `budget`, the `cause` and what is `available`."""

    code = "budget_exceeded"


class ApprovalRequired(HoldbackError):
    """The answer was not sent, because the raise that it asked for awaits approval."""

    code = "approval_required"


class Changed(HoldbackError):
    """The delegation is no longer as this handle saw it. Call `refresh`, and decide again."""

    code = "changed"


class NotFound(InvalidInput):
    """The store has nothing of that name."""


_BY_CODE = {"not_found": NotFound} | {
    kind.code: kind
    for kind in (
        ApprovalRequired,
        BudgetExceeded,
        CapabilityScopeDivergence,
        Changed,
        CompensationUnconfirmedError,
        EvidenceRefused,
        NotAllowed,
        Fenced,
        InvalidInput,
        CorruptState,
        TooLarge,
    )
}
# These are no refusals: the work may be going on.
_BUILT_IN = {"unreachable": ConnectionError, "timed_out": TimeoutError}


def from_failure(failure: Mapping[str, str]) -> Exception:
    """The exception for one of the component's failures."""
    code, message = failure["code"], failure["message"]
    if code in _BUILT_IN:
        return _BUILT_IN[code](message)
    error = _BY_CODE.get(code, HoldbackError)(message, json.loads(failure["detail"]))
    if code not in _BY_CODE:
        error.code = code
    return error


def describe(error: BaseException) -> str:
    """A few words that are safe to store. Anyone else's message may quote a token."""
    return str(error) if isinstance(error, HoldbackError) else type(error).__name__
