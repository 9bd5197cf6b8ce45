"""`holdback.step_functions.connect`, for a gate of `holdback.sync`."""

import holdback.step_functions
from holdback.sync._handles import Supplier, giving

__all__ = ["connect"]

connect = giving(holdback.step_functions.connect, Supplier._of)
