"""AWS Step Functions: `connect` for a buyer, the rest for a supplier.

Needs holdback[step-functions].
"""

from holdback._gate.step_functions import connect
from holdback._ledger.step_functions import Guard, compensation_definition, task

__all__ = ["Guard", "compensation_definition", "connect", "task"]
