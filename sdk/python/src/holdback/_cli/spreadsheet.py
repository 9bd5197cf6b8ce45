"""Delegations as CSV, for reconciliation."""

import csv
import sys
import unicodedata
from collections.abc import AsyncIterator

from holdback._cli import output, views
from holdback._cli.output import harmless, timestamp
from holdback.core.gate import View

_AMOUNTS = ("amount", "held", "spent", "written_off", "released")
_COLUMNS = (
    *("id", "status", "delegator", "supplier", "business_key", "budget", "task", "task_id"),
    *("obligation", "escalation", "reason", "receipt", "currency", *_AMOUNTS),
    *("opened_at", "closed_at", "next_retry_at", "last_error", "basis", "charged", "flags"),
)


async def print_csv(found: AsyncIterator[View]) -> None:
    # Every cell is quoted, or a spreadsheet that splits on ";" could find a formula inside one.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_COLUMNS)
    async for view in found:
        detail = view.detail
        times = {
            "opened_at": view.opened_at,
            "closed_at": detail.get("closed_at"),
            "next_retry_at": detail.get("next_action_at"),
        }
        cells = {
            **detail,
            **views.as_json(view),
            "business_key": detail.get("key"),
            "receipt": detail.get("receipt", {}).get("outcome"),
            "charged": output.decimal(views.charged(view), view.currency),
            "flags": " ".join(views.flags(view)),
            **{name: output.decimal(getattr(view, name), view.currency) for name in _AMOUNTS},
            **{name: timestamp(at) for name, at in times.items() if at is not None},
        }
        writer.writerow(_inert(cells.get(column) or "") for column in _COLUMNS)


def _inert(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    text = harmless(cell)
    is_formula = unicodedata.normalize("NFKC", text).lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if is_formula else text
