"""The log, the audit callback and, if the OpenTelemetry API is installed, spans and metrics."""

import contextlib
import functools
import inspect
import logging
import traceback
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

from holdback._errors import describe
from holdback.core import AuditRecord

if TYPE_CHECKING:
    from opentelemetry.metrics import Counter, Meter
    from opentelemetry.trace import Tracer

OnRecord: TypeAlias = Callable[[AuditRecord], Awaitable[object] | object]

log = logging.getLogger("holdback")

_SCOPE = "holdback"
_COUNTED = {"escalated": "holdback.escalations", "late_commit": "holdback.late_effects"}


def log_failure(what: str, error: BaseException) -> None:
    """Logs where the user's code failed, without the exception's text, which may quote a secret."""
    frames = "".join(traceback.format_tb(error.__traceback__)).rstrip()
    log.warning("%s failed: %s\n%s", what, describe(error), frames)


@functools.cache
def _api() -> "tuple[Tracer, Meter] | None":
    try:
        from opentelemetry import metrics, trace
    except ModuleNotFoundError:
        return None
    return trace.get_tracer(_SCOPE), metrics.get_meter(_SCOPE)


def meter() -> "Meter | None":
    api = _api()
    return api and api[1]


def span(name: str, /, **attributes: str) -> contextlib.AbstractContextManager[Any]:
    """The span `holdback.<name>`, or None without the API. Attributes get the same prefix."""
    if (api := _api()) is None:
        return contextlib.nullcontext()
    # Someone else's exception may quote a token, so its text stays out of the span.
    return api[0].start_as_current_span(
        f"{_SCOPE}.{name}",
        attributes={f"{_SCOPE}.{key}": value for key, value in attributes.items()},
        record_exception=False,
        set_status_on_exception=False,
    )


async def publish(records: Iterable[AuditRecord], on_record: OnRecord | None) -> None:
    """Counts saved records and hands them to the user's callback, whose failure harms nothing."""
    for record in records:
        if record.event in _COUNTED and (counter := _counter(_COUNTED[record.event])):
            counter.add(1)
        if on_record:
            try:
                if inspect.isawaitable(pending := on_record(record)):
                    await pending
            except Exception:
                log.exception("on_record failed for the event %s", record.event)


@functools.cache
def _counter(name: str) -> "Counter | None":
    found = meter()
    return found.create_counter(name) if found else None
