"""`holdback.mcp.connect` and `resume`, for a gate of `holdback.sync`."""

import holdback.mcp
from holdback.sync._handles import Supplier, giving

__all__ = ["connect", "resume"]

connect = giving(holdback.mcp.connect, Supplier._of)
resume = giving(holdback.mcp.resume, lambda nothing: nothing)
