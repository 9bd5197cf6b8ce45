"""The delegator's state machine: one state for each delegation.

Load the state, call one function, and save the step if the stored state is still the one that was
loaded. Only then perform its actions, and feed each outcome to `report`. At `wake_at`, `advance`.
"""

from typing import Any, Literal, NamedTuple, TypeAlias

from holdback._component import call
from holdback.core._types import (
    Action,
    AuditRecord,
    Document,
    Options,
    read_action,
    with_detail,
    write_document,
    write_options,
)

TaskState: TypeAlias = Literal[
    "unsent",
    "in_doubt",
    "working",
    "interrupted",
    "completed",
    "failed",
    "canceled",
    "rejected",
    "gone",
]
Obligation: TypeAlias = Literal[
    "open", "revocation_pending_compensation", "compensation_unconfirmed", "escalated", "closed"
]
Authority: TypeAlias = Literal["untracked", "granted", "revoking", "denied"]
Basis: TypeAlias = Literal["signed", "observed", "assumed", "ruled"]


class Terms(NamedTuple):
    protocol: str
    endpoint: str
    delegator: str
    supplier: str
    class_: str
    amount: int
    currency: str
    options: Options = None
    id: str | None = None


class View(NamedTuple):
    """`held + spent + written_off + released` is always `amount`, in minor units."""

    id: str
    protocol: str
    delegator: str
    supplier: str
    task: TaskState
    task_id: str | None
    obligation: Obligation
    authority: Authority
    reason: str | None
    disputed: bool
    currency: str
    amount: int
    held: int
    spent: int
    written_off: int
    released: int
    opened_at: int
    last_error: str | None
    detail: dict[str, Any]

    @property
    def basis(self) -> Basis | None:
        """What the close rests on, or None while the hold is open."""
        return self.detail.get("basis")

    @property
    def total(self) -> int:
        """What it has cost in all, with any overrun, return or correction since the close."""
        return int(self.detail.get("total", self.spent + self.written_off))

    @property
    def approval(self) -> Literal["awaited", "approved", "denied", "lapsed"] | None:
        """What became of the latest request for approval."""
        approval = self.detail.get("approval")
        return approval["state"] if approval else None

    @property
    def needs(self) -> list[str]:
        """Why a person should look at it."""
        return list(self.detail.get("needs", ()))

    @property
    def actor(self) -> str | None:
        return self.detail.get("actor")

    @property
    def labels(self) -> dict[str, str]:
        return dict(self.detail.get("labels", {}))

    @property
    def references(self) -> list[str]:
        """The supplier's own."""
        return list(self.detail.get("references", ()))


class BudgetDelta(NamedTuple):
    """What to add to the budget's totals."""

    held: int
    spent: int
    written_off: int


class Step(NamedTuple):
    state: str
    view: View
    actions: list[Action]
    records: list[AuditRecord]
    budget_delta: BudgetDelta
    result: str | None
    wake_at: int | None


class Outcome(NamedTuple):
    """What came of an action. With no `status` there was no answer, and `body` says why."""

    ticket: str
    status: int | None
    body: str
    challenge: str | None = None


class Ruling(NamedTuple):
    by: str
    verdict: str
    reason: str
    amount: int | None = None


def open(terms: Terms, now: int) -> Step:
    """Holds the amount. Nothing is sent until `submit`."""
    return _step("gate.open", terms=_terms(terms), now=now)


def claim(holder: str | None, terms: Terms) -> bool:
    """Whether the business key is free. False means the same call again: return the holder."""
    return bool(call("gate.claim", {"holder": holder, "terms": _terms(terms)}))


def submit(state: str, now: int) -> Step:
    """Hands out `send`. Save the request with the step."""
    return _step("gate.submit", state=state, now=now)


def answer(state: str, now: int) -> Step:
    """Hands out `answer`, for a task that has not ended and owes no undo."""
    return _step("gate.answer", state=state, now=now)


def advance(state: str, now: int) -> Step:
    """Hands out the actions that are due."""
    return _step("gate.advance", state=state, now=now)


def request(state: str, ticket: str, message: Document) -> Action:
    """The latest `send` or `answer`, made whole with the host's own message."""
    arguments = {"state": state, "ticket": ticket, "message": write_document(message)}
    return read_action(call("gate.request", arguments))


def report(state: str, outcome: Outcome, options: Options, now: int) -> Step:
    """Records what came of an action. Its `failure` option tells a send that did not start."""
    fields = outcome._asdict()
    return _step(
        "gate.report", state=state, outcome=fields, options=write_options(options), now=now
    )


def reply(state: str, outcome: Outcome, now: int) -> Step:
    """As `report`, for a host that cannot vouch for a status.

    If this fails, feed the message back as no answer.
    """
    return _step("gate.reply", state=state, outcome=outcome._asdict(), now=now)


def observe(state: str, body: str, now: int) -> Step:
    """Records a stream or push message about the known task."""
    return _step("gate.observe", state=state, body=body, now=now)


def revoke(state: str, options: Options, now: int) -> Step:
    """Makes an undo owed. The hold stays."""
    return _step("gate.revoke", state=state, options=write_options(options), now=now)


def accept(state: str, amount: int | None, now: int) -> Step:
    """Pays for a completed or gone task: all of the hold, or `amount` of it."""
    return _step("gate.accept", state=state, amount=amount, now=now)


def present(state: str, jws: str, now: int) -> Step:
    """Takes a receipt or a ruling."""
    return _step("gate.present", state=state, jws=jws, now=now)


def revoke_identity(state: str, options: Options, now: int) -> Step:
    """Stops trusting the supplier: an undo is owed, and its receipts no longer count."""
    return _step("gate.revoke_identity", state=state, options=write_options(options), now=now)


def rekey(state: str, options: Options, now: int) -> Step:
    """Replaces `supplier_keys`, `oversight_keys`, or both."""
    return _step("gate.rekey", state=state, options=write_options(options), now=now)


def retry(state: str, now: int) -> Step:
    """Forgets the backoff, so that whatever is owed is due at once."""
    return _step("gate.retry", state=state, now=now)


def inspect(state: str, now: int) -> View:
    return _read_view(call("gate.inspect", {"state": state, "now": now}))


def release(state: str, now: int) -> View:
    """The settled view. Raises `CompensationUnconfirmedError` until there is one."""
    return _read_view(call("gate.release", {"state": state, "now": now}))


def explain(state: str, now: int) -> list[str]:
    """What would close the obligation, a sentence for each way."""
    return list(call("gate.explain", {"state": state, "now": now}))


def draft_ruling(state: str, ruling: Ruling, key: Document, now: int) -> str:
    """The signing input of a ruling, for the oversight `key`. Sign, `seal` and `present` it."""
    arguments = {"state": state, "ruling": ruling._asdict(), "key": write_document(key), "now": now}
    return str(call("gate.draft_ruling", arguments))


def _read_view(fields: dict[str, Any]) -> View:
    return View(**with_detail(fields))


def _terms(terms: Terms) -> dict[str, Any]:
    fields = terms._asdict()
    fields["class"] = fields.pop("class_")
    fields["options"] = write_options(terms.options)
    return fields


def _step(function: str, **arguments: Any) -> Step:
    step = call(function, arguments)
    return Step(
        step["state"],
        _read_view(step["view"]),
        [read_action(action) for action in step["actions"]],
        [AuditRecord(**record) for record in step["records"]],
        BudgetDelta(**step["budget_delta"]),
        step["result"],
        step["wake_at"],
    )
