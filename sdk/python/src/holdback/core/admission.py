"""Refuses work whose lifecycle the token cannot cover. The token is read, not verified."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from holdback._component import call
from holdback._json import parse
from holdback.core._types import (
    Document,
    Options,
    with_detail,
    write_document,
    write_options,
)


@dataclass(frozen=True, slots=True)
class Scopes:
    """Scopes, separated by white space."""

    text: str


@dataclass(frozen=True, slots=True)
class Token:
    """A JWT, an introspection response, a token response, or an opaque token."""

    text: str = field(repr=False)


Grant: TypeAlias = Scopes | Token


class Agent(NamedTuple):
    """An agent card, read once."""

    prepared: str
    terms: dict[str, Any] | None
    detail: dict[str, Any]


class Decision(NamedTuple):
    verdict: str
    missing: list[str]
    detail: dict[str, Any]


def prepare(card: Document) -> Agent:
    """Reads an A2A agent card of any version."""
    agent = with_detail(call("admission.prepare", {"card": write_document(card)}))
    return Agent(agent["prepared"], agent["terms"] and parse(agent["terms"]), agent["detail"])


def check(prepared: str, grant: Grant, options: Options, now: int) -> Decision:
    """Judges a grant. A refusal is a verdict, not an error."""
    return Decision(**with_detail(_judge("admission.check", prepared, grant, options, now)))


def admit(prepared: str, grant: Grant, options: Options, now: int) -> Decision:
    """As `check`, before delegating: a refusal raises `CapabilityScopeDivergence`."""
    return Decision(**with_detail(_judge("admission.admit", prepared, grant, options, now)))


def attenuate(prepared: str, grant: Grant, options: Options, now: int) -> list[str]:
    """The smallest set of the grant's scopes that is safe to pass on."""
    return list(_judge("admission.attenuate", prepared, grant, options, now))


def may_interrupt(prepared: str, grant: Grant, options: Options, now: int) -> bool:
    """Whether a task's creator could read and answer `input-required`."""
    return bool(_judge("admission.may_interrupt", prepared, grant, options, now))


def _judge(function: str, prepared: str, grant: Grant, options: Options, now: int) -> Any:
    case = "scopes" if isinstance(grant, Scopes) else "token"
    arguments = {
        "prepared": prepared,
        "grant": {case: grant.text},
        "options": write_options(options),
        "now": now,
    }
    return call(function, arguments)
