"""Everything between delegations, for a host of your own. docs/embedding.md shows a whole one."""

from typing import Any

from holdback import _component
from holdback.core._types import Document, write_document


def run(request: Document) -> dict[str, Any]:
    """Takes one step, from `{"config", "input"}`. A refusal is its `error`, and is not raised."""
    return _component.run(write_document(request))
