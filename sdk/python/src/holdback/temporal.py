"""Temporal: `connect` for a buyer, `Guard` for a worker. Needs holdback[temporal]."""

from holdback._gate.temporal import Result, connect
from holdback._ledger.temporal import Guard

__all__ = ["Guard", "Result", "connect"]
