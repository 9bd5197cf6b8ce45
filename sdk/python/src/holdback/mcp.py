"""MCP Tasks: `connect` for a buyer, `Guard` for a fastmcp server. Needs holdback[mcp]."""

from holdback._gate.mcp import Result, connect, resume
from holdback._ledger.mcp import Guard

__all__ = ["Guard", "Result", "connect", "resume"]
