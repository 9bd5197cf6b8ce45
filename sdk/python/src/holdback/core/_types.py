"""What the gate and the ledger have in common."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from holdback._json import compact, parse

_Record = TypeVar("_Record", bound=NamedTuple)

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


def read_object(text: str) -> dict[str, Any]:
    parsed: dict[str, Any] = json.loads(text)
    return parsed


def with_detail(fields: dict[str, Any]) -> dict[str, Any]:
    fields["detail"] = parse(fields["detail"])
    return fields


def reader(record: type[_Record]) -> Callable[[Mapping[str, Any]], _Record]:
    """Makes records from their fields, in a third of the time that keyword arguments take."""
    in_order = operator.itemgetter(*record._fields)
    return lambda fields: tuple.__new__(record, in_order(fields))


_request, _action, read_record = reader(HttpRequest), reader(Action), reader(AuditRecord)


def read_action(fields: dict[str, Any]) -> Action:
    if request := fields["request"]:
        request["headers"] = [(name, value) for name, value in request["headers"]]
        fields["request"] = _request(request)
    return _action(with_detail(fields))
