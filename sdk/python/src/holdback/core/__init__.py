"""The component's own functions, for a host that keeps the state itself: blob in, step out.

Each module is one WIT interface, and the WIT is the reference. Times are Unix milliseconds, and
amounts are minor units. Where the WIT has JSON text (`options`, `detail`), these functions have
dictionaries, and an option that is None is left out. Every function is safe to call from any
thread, and raises a `HoldbackError` for a failure.
"""

from holdback.core import admission, engine, evidence, gate, ledger, money, timeline
from holdback.core._types import Action, AuditRecord, HttpRequest

__all__ = [
    "Action",
    "AuditRecord",
    "HttpRequest",
    "admission",
    "engine",
    "evidence",
    "gate",
    "ledger",
    "money",
    "timeline",
]
