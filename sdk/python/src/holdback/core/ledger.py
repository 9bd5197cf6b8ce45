"""The supplier's state machine: one state for each delegator and delegation id.

The calling order is the gate's. Every call takes the `home` that was read with the state.
"""

from typing import Any, NamedTuple

from holdback._component import call
from holdback._json import parse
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


class Home(NamedTuple):
    """The store that a state lives in."""

    ledger: str
    purged_through: int | None = None


class Message(NamedTuple):
    """A delegator's message. `envelope` is the extension's JSON value, as text."""

    delegator: str
    envelope: str | None = None
    task_id: str | None = None


class Address(NamedTuple):
    id: str
    compensate: bool


class Intent(NamedTuple):
    """An effect that is about to be attempted."""

    kind: str
    arguments: str
    lease_ms: int
    name: str | None = None
    options: Options = None


class View(NamedTuple):
    delegator: str
    id: str
    task_id: str | None
    phase: str
    fenced: bool
    finished: bool
    attention: bool
    opened_at: int
    answer: str | None
    last_error: str | None
    detail: dict[str, Any]


class Effect(NamedTuple):
    key: str
    kind: str
    status: str
    detail: dict[str, Any]


class Step(NamedTuple):
    state: str
    view: View
    decision: str
    actions: list[Action]
    records: list[AuditRecord]
    wake_at: int | None


class Outcome(NamedTuple):
    """What came of `stop`, `undo`, `verify` or `sign`."""

    ticket: str
    result: str
    options: Options = None


def mint_id() -> str:
    """A fresh id for a store."""
    return str(call("ledger.mint_id", {}))


def advertise(home: Home, issuer: str, keys: Document, options: Options = None) -> dict[str, Any]:
    """The A2A extension entry for the supplier's card."""
    arguments = {
        "home": home._asdict(),
        "issuer": issuer,
        "keys": write_document(keys),
        "options": write_options(options),
    }
    return parse(call("ledger.advertise", arguments))


def locate(message: Message) -> Address:
    """Where the message's state is stored, under its delegator."""
    return Address(**call("ledger.locate", {"message": message._asdict()}))


def admit(state: str | None, home: Home, message: Message, now: int) -> Step:
    """Takes work, or an answer to it. Decides `start`, `resume`, `repeat` or `reject`."""
    return _step("ledger.admit", state, home, now, message=message._asdict())


def begin(state: str, home: Home, intent: Intent, now: int) -> Step:
    """Saves an intent. Decides `attempt` or `replay`, or raises `Fenced`."""
    return _step("ledger.begin", state, home, now, intent=_with_options(intent))


def report(state: str, home: Home, ticket: str, committed: bool, now: int) -> Step:
    """Reports an attempt as committed, or as definitely refused. Decides `recorded` or `late`."""
    return _step("ledger.report", state, home, now, ticket=ticket, committed=committed)


def complete(state: str, home: Home, now: int) -> Step:
    """Asks to complete the task. Decides `complete` or `not_yet`, or raises `Fenced`."""
    return _step("ledger.complete", state, home, now)


def fence(state: str | None, home: Home, message: Message, now: int) -> Step:
    """Takes a cancel, or a request for compensation. Decides `fenced` or `too_late`."""
    return _step("ledger.fence", state, home, now, message=message._asdict())


def advance(state: str, home: Home, issuer: str, key: Document, now: int) -> Step:
    """Hands out the actions that are due. `key` is the signer's public JWK."""
    return _step("ledger.advance", state, home, now, issuer=issuer, key=write_document(key))


def reply(state: str, home: Home, outcome: Outcome, now: int) -> Step:
    return _step("ledger.reply", state, home, now, outcome=_with_options(outcome))


def repair(state: str, home: Home, key: str, options: Options, now: int) -> Step:
    """Records that someone undid an effect by hand, which leads to the next receipt."""
    return _step("ledger.repair", state, home, now, key=key, options=write_options(options))


def inspect(state: str, home: Home, now: int) -> View:
    view = call("ledger.inspect", {"state": state, "home": home._asdict(), "now": now})
    return View(**with_detail(view))


def effects(state: str, now: int) -> list[Effect]:
    listed = call("ledger.effects", {"state": state, "now": now})
    return [Effect(**with_detail(effect)) for effect in listed]


def _with_options(record: Intent | Outcome) -> dict[str, Any]:
    return {**record._asdict(), "options": write_options(record.options)}


def _step(function: str, state: str | None, home: Home, now: int, **arguments: Any) -> Step:
    step = call(function, {"state": state, "home": home._asdict(), "now": now, **arguments})
    return Step(
        step["state"],
        View(**with_detail(step["view"])),
        step["decision"],
        [read_action(action) for action in step["actions"]],
        [AuditRecord(**record) for record in step["records"]],
        step["wake_at"],
    )
