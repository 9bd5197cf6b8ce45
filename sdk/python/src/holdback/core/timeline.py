"""When each layer of stopping took effect: authority, work in flight, and reconciliation."""

from typing import Any

from holdback._component import call
from holdback._json import parse
from holdback.core._types import Options, write_options


def row(state: str) -> dict[str, Any]:
    """A gate's timeline. What was not observed is None."""
    return parse(call("timeline.row", {"state": state}))


def metrics(rows: str, options: Options = None) -> dict[str, Any]:
    """The intervals and rates over `rows`, one JSON object a line, with their denominators."""
    return parse(call("timeline.metrics", {"rows": rows, "options": write_options(options)}))
