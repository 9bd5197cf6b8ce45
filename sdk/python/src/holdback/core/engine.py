"""Everything between delegations, for a host of your own. docs/embedding.md shows a whole one."""

from collections.abc import Mapping
from typing import Any

from holdback import _component


def run(config: Mapping[str, Any], input: Mapping[str, Any]) -> dict[str, Any]:
    """Takes one step of a command. A refusal is the step's `error`, and is not raised."""
    return _component.run(dict(config), dict(input))
