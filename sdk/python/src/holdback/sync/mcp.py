"""`holdback.mcp.connect`, for a gate of `holdback.sync`."""

import holdback.mcp
from holdback.sync._handles import Supplier, giving

__all__ = ["connect"]

connect = giving(holdback.mcp.connect, Supplier._of)
