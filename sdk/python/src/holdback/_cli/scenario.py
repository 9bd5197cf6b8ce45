"""Plays a scenario: one delegation's life, with the view that is expected after each step."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

from holdback._errors import HoldbackError, InvalidInput
from holdback._json import compact
from holdback.core import gate

_Shape = Mapping[str, type]

_TERMS: _Shape = {
    "protocol": str,
    "endpoint": str,
    "delegator": str,
    "supplier": str,
    "class": str,
    "amount": int,
    "currency": str,
}
# What each event must have, and what it may.
_EVENTS: Mapping[str, tuple[_Shape, _Shape]] = {
    "submit": ({}, {}),
    "advance": ({}, {}),
    "revoke": ({}, {}),
    "revoke_identity": ({}, {}),
    "release": ({}, {}),
    "reply": ({"to": str}, {"no_answer": bool, "status": int, "body": object, "challenge": str}),
    "observe": ({"body": object}, {}),
    "present": ({"jws": str}, {}),
    "accept": ({}, {"amount": int}),
    "rekey": ({"supplier_keys": dict}, {}),
}
_EXPECTATIONS: _Shape = {"error": str, "due": list, "not_due": list}
_TYPE_NAMES = {
    str: "a string",
    int: "a whole number from 0, with no quotes or decimal point",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}


class Played(NamedTuple):
    state: str
    """The blob after the step."""
    view: gate.View
    actions: list[str]
    error: HoldbackError | None = None


def read(text: str) -> dict[str, Any]:
    """Checks the whole file, so that a bad one plays no step."""
    try:
        scenario: dict[str, Any] = json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the scenario is not JSON: {error}") from None
    _check("the scenario", scenario, {"start": int, "terms": dict, "steps": list}, {})
    _check("terms", scenario["terms"], _TERMS, {"id": str})
    for number, step in enumerate(scenario["steps"], 1):
        where = f"step {number}"
        _check(where, step, {"at": int, "do": str}, {"expect": dict})
        if step["do"] not in _EVENTS:
            raise InvalidInput(f'{where}: "do" is one of {", ".join(_EVENTS)}, not {step["do"]!r}')
        _check(where, step, *_EVENTS[step["do"]])
        if step["do"] == "reply" and bool(step.get("no_answer")) == (
            step.get("status") is not None
        ):
            raise InvalidInput(f'{where}: a reply has either "status" or "no_answer": true')
        expect = step.get("expect") or {}
        _check(f"{where}: expect", expect, {}, _EXPECTATIONS)
        if unknown := expect.keys() - {*_EXPECTATIONS, *gate.View._fields}:
            raise InvalidInput(f"{where} expects {min(unknown)!r}, which a view does not have")
    return scenario


def unread_fields(step: Mapping[str, Any]) -> list[str]:
    required, optional = _EVENTS[step["do"]]
    return sorted(step.keys() - {"at", "do", "expect", "note", *required, *optional})


def play(scenario: Mapping[str, Any]) -> Iterator[Played]:
    """The opening, and then each step. A step that fails leaves the blob as it was."""
    options = dict(scenario["terms"])
    id = options.pop("id", None)
    typed = {name.replace("class", "class_"): options.pop(name) for name in _TERMS}
    opened = gate.open(gate.Terms(**typed, options=options, id=id), scenario["start"])
    state, view = opened.state, opened.view
    yield Played(state, view, [])

    tickets: dict[str, str] = {}
    for step in scenario["steps"]:
        try:
            answer = _call(step, state, tickets, scenario["start"] + step["at"])
        except HoldbackError as error:
            yield Played(state, view, [], error)
            continue
        if isinstance(answer, gate.View):
            yield Played(state, answer, [])
        else:
            state, view = answer.state, answer.view
            tickets |= {action.kind: action.ticket for action in answer.actions}
            yield Played(state, view, [action.kind for action in answer.actions])


def faults(expect: Mapping[str, Any], played: Played) -> Iterator[str]:
    """Each expectation that the step did not meet."""
    code = played.error.code if played.error else None
    if expect and code != expect.get("error"):
        got = f"{code}: {played.error}" if code else "none"
        yield f"expected {expect.get('error') or 'no error'}, got {got}"
        return
    for name, expected in expect.items():
        if name in ("due", "not_due"):
            for kind in expected or ():
                if (kind in played.actions) != (name == "due"):
                    yield f"expected {kind} to be {name.replace('_', ' ')}, got {played.actions}"
        elif name != "error" and (seen := getattr(played.view, name)) != expected:
            yield f"expected {name} {json.dumps(expected)}, got {json.dumps(seen)}"


def _call(
    step: Mapping[str, Any], state: str, tickets: Mapping[str, str], now: int
) -> gate.Step | gate.View:
    match step["do"]:
        case "submit":
            return gate.submit(state, now)
        case "advance":
            return gate.advance(state, now)
        case "revoke":
            return gate.revoke(state, None, now)
        case "revoke_identity":
            return gate.revoke_identity(state, None, now)
        case "reply":
            ticket = tickets.get(step["to"], step["to"])
            outcome = gate.Outcome(ticket, step.get("status"), _body(step), step.get("challenge"))
            return gate.reply(state, outcome, now)
        case "observe":
            return gate.observe(state, _body(step), now)
        case "present":
            return gate.present(state, step["jws"], now)
        case "accept":
            return gate.accept(state, step.get("amount"), now)
        case "rekey":
            return gate.rekey(state, {"supplier_keys": step["supplier_keys"]}, now)
        case _:
            return gate.release(state, now)


def _body(step: Mapping[str, Any]) -> str:
    body = step.get("body")
    if body is None:
        return ""
    return body if isinstance(body, str) else compact(body)


def _check(where: str, value: Any, required: _Shape, optional: _Shape) -> None:
    if not isinstance(value, dict):
        raise InvalidInput(f"{where} is not a JSON object")
    for name, kind in {**required, **optional}.items():
        member = value.get(name)
        if member is None:
            if name in required:
                raise InvalidInput(f'{where} has no "{name}"')
        elif kind not in (object, type(member)) or (kind is int and member < 0):
            raise InvalidInput(f'{where}: "{name}" must be {_TYPE_NAMES[kind]}')


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")
