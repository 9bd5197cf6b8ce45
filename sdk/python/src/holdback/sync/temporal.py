"""`holdback.temporal.connect`, for a gate of `holdback.sync`."""

import holdback.temporal
from holdback.sync._handles import Supplier, giving

__all__ = ["connect"]

connect = giving(holdback.temporal.connect, Supplier._of)
