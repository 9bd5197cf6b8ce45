"""What the gate and the ledger have in common."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from holdback._json import compact, parse

Options: TypeAlias = Mapping[str, Any] | None
Document: TypeAlias = str | Mapping[str, Any]
"""JSON, as text or already parsed."""


class HttpRequest(NamedTuple):
    """A whole request, less the credential. Send it once, and follow no redirect."""

    method: str
    url: str
    headers: list[tuple[str, str]]
    body: str | None
    credential: str


class Action(NamedTuple):
    """Something for the host to do, once it has saved the step that carries it."""

    kind: str
    ticket: str
    request: HttpRequest | None
    detail: dict[str, Any]


class AuditRecord(NamedTuple):
    """One link of the audit trail. Store `line` byte for byte."""

    seq: int
    event: str
    line: str


def write_options(options: Options) -> str:
    if not options:
        return ""
    return compact({name: value for name, value in options.items() if value is not None})


def write_document(document: Document) -> str:
    return document if isinstance(document, str) else compact(dict(document))


def with_detail(fields: dict[str, Any]) -> dict[str, Any]:
    fields["detail"] = parse(fields["detail"])
    return fields


def read_action(fields: dict[str, Any]) -> Action:
    if request := fields["request"]:
        request["headers"] = [(name, value) for name, value in request["headers"]]
        fields["request"] = HttpRequest(**request)
    return Action(**with_detail(fields))
